// The tests that a run will make, grouped so that each case is solved once for all its kernels.
#ifndef ASSAY_RUNNER_PLAN_PLAN_H_
#define ASSAY_RUNNER_PLAN_PLAN_H_

#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runner/base/error.h"
#include "runner/plan/case_book.h"
#include "runner/plan/model_case.h"

namespace assay {

struct Test {
  std::string id;
  const Implementation* implementation;  // A KernelEntry or a ModelBackend, to suit its job.
  proto::Variant variant;
  bool timed = false;
  uint32_t environment = 0;  // Index into Plan::environments.
  uint32_t position = 0;     // Under --shard, its place among the tests of all shards.
};

// An op's case in the dtypes that some of its kernels take.
struct KernelCase {
  const OpEntry* op;
  std::string repeated_operand;
  std::vector<std::string> dtypes;
};

// The tests that share one answer from the reference.
struct Job {
  // Only for a KernelCase.
  proto::Problem Problem() const;
  bool FromUser(const Test& test) const {
    return instance->from_user() || !test.implementation->source->built_in;
  }

  std::variant<KernelCase, const ModelCase*> content;
  std::string op;  // Or the model's name.
  bool user_op;
  const proto::Case* instance;  // That of a model has only a name and a count of operations.
  double work;       // Roughly in proportion to the time that checking one of its tests takes.
  double bytes = 0;  // Roughly what its workers need together. Zero in a listing.
  std::vector<Test> tests = {};
};

// For a test of a KernelCase.
inline const KernelEntry& KernelOf(const Test& test) {
  return static_cast<const KernelEntry&>(*test.implementation);
}

// For a test of a ModelCase.
inline const ModelBackend& ModelBackendOf(const Test& test) {
  return static_cast<const ModelBackend&>(*test.implementation);
}

// For Job::work.
double WorkOf(const proto::Case& instance);

class NothingSelected : public InputError {
 public:
  using InputError::InputError;
};

struct Plan {
  // Throws InputError, which may be NothingSelected.
  explicit Plan(const Options& options);

  size_t CountTests() const;
  // "op/kernel/dtype/" for each loaded kernel and model backend, and "op" for each op.
  std::vector<std::string> KernelNames() const;

  Catalogue catalogue;
  CaseBook cases;
  std::deque<std::vector<proto::Case>> fitted;  // Each is for one kernel.
  std::deque<ModelCase> models;
  std::deque<ModelBackend> backends;
  std::vector<Job> jobs;
  std::optional<proto::Shard> shard;
  std::vector<Job> elsewhere;  // The other shards' jobs, cheapest first.
  std::vector<proto::Environment> environments;
  std::vector<std::string> gpus;  // Those that share the checks, when there are several.
  std::vector<std::string> notes;
  // Why each kernel of a missing device was left out.
  std::map<const Implementation*, std::string> without_device;
  std::vector<std::string> unselected_timed;  // The ids of timed tests that -k and -x left out.
  // How many tests each kernel has on its op's standard cases, before any filter.
  std::map<const Implementation*, size_t> full_counts;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_PLAN_H_
