// Turns what was measured into a test's verdict, in the light of goldens and skip lists.
#ifndef ASSAY_RUNNER_POLICY_POLICY_H_
#define ASSAY_RUNNER_POLICY_POLICY_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/proto/result.pb.h"
#include "runner/proto/worker.pb.h"

namespace assay {

struct PolicyOptions {
  // Later folders lie on top of the first, built-in one. A folder that does not exist is empty.
  std::vector<std::filesystem::path> skiplist_folders;
  std::vector<std::filesystem::path> golden_folders;
  bool no_skip = false;
  bool bitwise = false;
  bool require_goldens = false;
  bool update_goldens = false;  // Differences from goldens then fail nothing.
  bool fail_inconclusive = false;
  uint32_t seed = 0;  // With another seed than 0 the inputs differ, so goldens are not compared.
  std::string today;  // As 2027-03-01. Empty for the clock's.
};

// What skip lists say about a test before it runs.
struct Listing {
  std::optional<std::string> skip_reason;
  proto::Tolerance tolerance;
  // A speed gate, and its entry as "kind file:line".
  struct Gate {
    double value;
    std::string entry;
    std::string over;  // For a speedup: a kernel, or empty for the run's choice.
  };
  std::optional<Gate> threshold_percent;
  std::vector<Gate> min_speedups;
  std::optional<Gate> most_ms;
  std::vector<std::string> entries;  // Each that applies, as "kind file:line".
};

// Const functions may be called from several threads at once.
class Policy {
 public:
  // Reads and checks the files. Throws InputError.
  explicit Policy(const PolicyOptions& options);
  ~Policy();

  Listing Find(const std::string& id, const proto::Environment& environment) const;

  // Reads the golden files that judging this test will need, so that a damaged one is an InputError
  // before any test runs. Call it for each planned test; a file is read only once.
  void LoadGoldens(const std::string& id, const proto::Environment& environment) const;

  // Takes a result with `accuracy.measured_verdict`, `accuracy.measured_cause` and
  // `accuracy.message` set, and `timing.verdict` if it was timed. Sets the verdict, cause and
  // message of the accuracy and of the test, and `fails_run`, `entries` and `accuracy.golden`.
  // A test that did not run has the measured verdict SKIP. It may add `notes`, and may be called
  // again once the test has been timed.
  void Judge(const proto::Environment& environment, proto::Result& result) const;

  // Lines for the run's summary, such as entries that have expired, or whose op or kernel is nearly
  // that of one of `kernels`, which are as "op/kernel".
  std::vector<std::string> Notes(const std::vector<std::string>& kernels = {}) const;

 private:
  struct Files;
  std::unique_ptr<const Files> files_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_POLICY_H_
