// What the user has written down about tests: skip lists, goldens, and the flags that say how
// strictly they hold. Planning and measuring ask it what to run and how, and the rules in verdict/
// ask it what to expect.
#ifndef ASSAY_RUNNER_POLICY_POLICY_H_
#define ASSAY_RUNNER_POLICY_POLICY_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runner/base/aspects.h"
#include "runner/policy/golden/golden_compare.h"
#include "runner/policy/skiplist/skip_lists.h"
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
  bool strict = false;  // Every doubt fails the run.
  uint32_t seed = 0;    // With another seed than 0 the inputs differ, so goldens are not compared.
  std::string today;    // As 2027-03-01. Empty for the clock's.
};

// A bound on a test's time, or on its speed against something else.
struct SpeedGate {
  double value;
  std::string origin;  // The flag that sets it, or its entry as "kind file:line".
  std::string over;    // For a speedup: a kernel, or empty for the run's choice.
};

// What skip lists say about one test.
struct Listing {
  // Whether an xfail or a flaky entry foresees that the check ends with this cause.
  bool Expects(proto::Cause cause) const;

  std::optional<std::string> skip_reason;
  proto::Tolerance tolerance;
  const Entry* xfail = nullptr;
  const Entry* flaky = nullptr;
  std::optional<double> threshold_percent;
  ByAspect<std::optional<double>> aspect_percents;
  std::vector<SpeedGate> min_speedups;
  std::optional<SpeedGate> time_limit_ns;
  std::vector<std::string> entries;  // Each that applies, as "kind file:line".
};

// Const functions may be called from several threads at once.
class Policy {
 public:
  // Reads and checks the skip lists. Throws InputError.
  explicit Policy(const PolicyOptions& options);

  const PolicyOptions& options() const { return options_; }

  // The listing points into this policy.
  Listing Find(const std::string& id, const proto::Environment& environment) const;

  const SkipLists& skip_lists() const { return skip_lists_; }

  // Which cases a kernel takes does not depend on the seed, so this is always there.
  const GoldenStore& golden_store() const { return goldens_; }
  // Whether the run's inputs are those that goldens describe.
  bool has_golden_seed() const { return options_.seed == kGoldenSeed; }

  // Lines for the run's summary, such as entries that have expired, or whose op or kernel is nearly
  // that of one of `kernels`, which are the starts of ids.
  std::vector<std::string> Notes(const std::vector<std::string>& kernels = {}) const;

 private:
  PolicyOptions options_;
  SkipLists skip_lists_;
  GoldenStore goldens_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_POLICY_H_
