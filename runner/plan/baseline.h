// The old side of --baseline. It is either an older build, whose tests are planned here so that
// they can run beside the new ones, or the result file of an older run.
#ifndef ASSAY_RUNNER_PLAN_BASELINE_H_
#define ASSAY_RUNNER_PLAN_BASELINE_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runner/plan/plan.h"
#include "runner/policy/policy.h"

namespace assay {

// Why the times of `old` say nothing about `now`, or nothing if they do. It reads only their
// environments.
std::string WhyNotComparable(const proto::Results& old, const proto::Results& now);

// Whether a kernel of one job can run on the other's problem.
bool SameWork(const Job& a, const Job& b);

struct OldBuild {
  // Throws InputError, which may be NothingSelected.
  explicit OldBuild(Options given)
      : options(std::move(given)), policy(options.policy), plan(options) {}

  Options options;
  Policy policy;
  Plan plan;
};

struct OldTest {
  const Job* job;
  const Test* test;
};

class Baseline {
 public:
  // `stored` holds the result file, if that is what the options name. Otherwise this finds and
  // loads the old build, and runs nothing. Throws InputError.
  Baseline(const Plan& plan, const Options& options, std::optional<proto::Results> stored);

  const std::string& label() const { return label_; }
  const std::vector<std::string>& notes() const { return notes_; }
  // The files of the new build that the old one runs too, so that no change in them can show.
  const std::set<std::string>& shared_files() const { return shared_files_; }
  // The stored results that this shard answers for, or null for a build.
  const proto::Results* stored() const { return stored_ ? &*stored_ : nullptr; }
  // Null for a result file, and for a build with no selected test.
  const OldBuild* build() const { return build_.get(); }

  // Both look for the same id and device as `test` has, in all shards. The first may return null.
  const OldTest* FindOldTest(const Test& test) const;
  bool HasStoredTime(const Test& test) const;

 private:
  using Key = std::pair<std::string, std::string>;  // An id and a device.

  void SelectStored(const Plan& plan, const Options& options);
  void PlanOldBuild(const Options& options);
  // An old test that the new build lacks belongs to the first shard.
  bool BelongsHere(const Key& key) const;

  std::string label_;
  bool first_shard_;
  std::set<std::string> shared_files_;
  std::map<Key, bool> planned_;  // Whether each of the new tests is this shard's.
  std::vector<std::string> notes_;
  std::optional<proto::Results> stored_;
  std::set<Key> stored_times_;
  std::unique_ptr<OldBuild> build_;
  std::map<Key, OldTest> old_tests_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_BASELINE_H_
