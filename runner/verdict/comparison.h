// Sorts every difference between a run and its baseline. Every report is made from this.
#ifndef ASSAY_RUNNER_VERDICT_COMPARISON_H_
#define ASSAY_RUNNER_VERDICT_COMPARISON_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runner/verdict/pairs.h"

namespace assay {

// The worst first.
enum class Change {
  kBroken,
  kSlower,
  kLessAccurate,
  kCounter,
  kFixed,
  kFaster,
  kAdded,
  kRemoved,
  kFailedBefore,
  kInconclusive,
};
inline constexpr int kChanges = static_cast<int>(Change::kInconclusive) + 1;

// Whether it is one of the four ways of being worse.
constexpr bool Worse(Change change) { return change <= Change::kCounter; }

// A test may have several, such as faster and less accurate. The text is not escaped.
struct TestChange {
  const proto::Result& test() const { return *(pair.now != nullptr ? pair.now : pair.old); }

  Change change = Change::kBroken;
  TestPair pair;
  std::string subject;  // The counter or the output, if it is about one.
  std::string before;
  std::string after;
  double size = 0;  // The larger comes first within its kind.
};

// Points into the results.
struct Comparison {
  // Without a baseline, the changes are the tests that fail the run or are inconclusive.
  explicit Comparison(const proto::Results& compared);
  explicit Comparison(proto::Results&&) = delete;

  std::span<const TestChange> Of(Change change) const;
  const proto::Environment& EnvironmentOf(const TestPair& pair) const;
  // What differs between the machines of these changes, and between the runs.
  std::vector<std::string> Surroundings(std::span<const TestChange> some) const;
  std::vector<std::string> Surroundings() const;
  // Whether there were times on both sides, and none could be held against the other.
  bool Incomparable() const { return not_comparable > 0 && times_compared == 0; }
  // It depends on which tests are worse or still failing, and in what way, but on no measurement.
  std::string Fingerprint() const;

  const proto::Results& results;
  std::vector<TestPair> pairs;
  std::vector<TestChange> changes;
  int64_t in_common = 0;  // Tests that are on both sides.
  int64_t unchanged = 0;
  int64_t times_compared = 0;
  int64_t not_comparable = 0;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_COMPARISON_H_
