// The old side of --baseline: an older build, which runs beside this one, or an older result file.
#ifndef ASSAY_RUNNER_MEASURE_BASELINE_H_
#define ASSAY_RUNNER_MEASURE_BASELINE_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "runner/measure/phases.h"

namespace assay {

// The entry's, or else the run's.
double ThresholdOf(const Listing& listing, const Options& options);

// Whether a kernel of one job can run on the other's problem.
bool SameWork(const Job& a, const Job& b);

class Baseline {
 public:
  struct Twin {
    const Job* job;
    const Test* test;
  };

  // Finds and loads it, and runs nothing. Borrows `run`. Throws InputError.
  explicit Baseline(const RunContext& run);
  Baseline(const Baseline&) = delete;
  Baseline& operator=(const Baseline&) = delete;

  const std::string& label() const { return label_; }
  bool stored() const { return stored_.has_value(); }
  // Checks the old build's tests.
  void Check();
  // The old build's test with the same id and device, or null.
  const Twin* TwinOf(const Test& test) const;
  Ledger& ledger() { return ledger_; }
  // After timing: if this shard has times and compares none, finds out whether another does.
  void TryOtherShards(const Ledger& now);

  // Sets `results.baseline`, and the timing verdicts that are still to be given. It comes before
  // the policy's judgement of `results`.
  void Finish(proto::Results& results);
  // Excuses what failed before, and fails what has become worse. It comes after that judgement.
  void Apply(proto::Results& results) const;

 private:
  using Key = std::pair<std::string, std::string>;  // An id and a device.

  void ReadStored(const std::string& file);
  void PlanOldBuild();
  // A test that no shard has belongs to the first.
  bool BelongsHere(const Key& key) const;

  const RunContext& run_;
  std::string label_;
  std::map<Key, bool> planned_;  // Whether each of the new tests is this shard's.
  bool others_compare_ = false;  // Both sides can be timed on a test of another shard.
  std::vector<std::string> notes_;
  std::optional<proto::Results> stored_;
  std::set<Key> stored_times_;  // Those of all shards.

  Options options_;
  std::optional<Policy> policy_;
  std::optional<Plan> plan_;   // None if it has no selected test.
  std::map<Key, Twin> twins_;  // Those of all shards.
  Ledger ledger_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_BASELINE_H_
