// The tests that a run will make, grouped so that each case is solved once for all its kernels.
#ifndef ASSAY_RUNNER_PLAN_PLAN_H_
#define ASSAY_RUNNER_PLAN_PLAN_H_

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "runner/base/error.h"
#include "runner/plan/case_book.h"
#include "runner/plan/model_case.h"

namespace assay {

struct Test {
  std::string id;
  const KernelEntry* kernel;
  proto::Variant variant;
  bool timed = false;
  uint32_t environment = 0;               // Index into Plan::environments.
  bool exclusive = false;                 // Its device takes one process at a time.
  uint32_t position = 0;                  // Under --shard, its place among the tests of all shards.
  const ModelBackend* backend = nullptr;  // Only of a model.
};

struct Job {
  proto::Problem Problem() const;
  bool FromUser(const Test& test) const {
    return instance->from_user() || !test.kernel->source->built_in;
  }

  const OpEntry* op;
  const proto::Case* instance;
  std::string repeated_operand;
  std::vector<std::string> dtypes;
  std::vector<Test> tests;
  const ModelCase* model = nullptr;  // If set, `op` and `instance` have no operands.
  double bytes = 0;                  // Roughly what its workers need together. Zero in a listing.
};

// Roughly in proportion to the time that checking one of its tests takes.
double WorkOf(const Job& job);

class NothingSelected : public InputError {
 public:
  using InputError::InputError;
};

struct Plan {
  // Throws InputError, which may be NothingSelected.
  explicit Plan(const Options& options);

  size_t CountTests() const;
  // "op/kernel" for each loaded kernel, and "op" for each op.
  std::vector<std::string> KernelNames() const;
  // The kernel of this name for the same problem and device as `test`, or null.
  const KernelEntry* KernelLike(const Test& test, const std::string& name) const;

  Catalogue catalogue;
  CaseBook cases;
  std::deque<ModelCase> models;
  std::deque<ModelBackend> backends;
  std::vector<Job> jobs;
  std::optional<proto::Shard> shard;
  std::vector<Job> elsewhere;  // The other shards' jobs, cheapest first.
  std::vector<proto::Environment> environments;
  std::vector<std::string> gpus;  // Those that share the checks, when there are several.
  std::vector<std::string> notes;
  // How many tests each kernel has on its op's standard cases, before any filter.
  std::map<const KernelEntry*, size_t> full_counts;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_PLAN_H_
