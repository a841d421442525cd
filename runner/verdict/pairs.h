// Which test of one run is which of another, and what differs around them.
#ifndef ASSAY_RUNNER_VERDICT_PAIRS_H_
#define ASSAY_RUNNER_VERDICT_PAIRS_H_

#include <string>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

// One of the two may be null.
struct TestPair {
  const proto::Result* old = nullptr;
  const proto::Result* now = nullptr;
  int index = -1;  // Of `now` in its results.
};

inline bool BothTimed(const TestPair& pair) {
  return pair.old != nullptr && pair.now != nullptr && pair.old->timing().median_ns() > 0 &&
         pair.now->timing().median_ns() > 0;
}

// Whether it is a table's cell that holds a counter and nothing else.
inline bool OnlyCounts(const proto::Result& result) {
  return !result.counters().empty() && !result.has_timing() && !result.has_accuracy();
}

// Whether that counter is neither a rate nor an error, nor suspected of being one.
inline bool IsPlainCounter(const proto::Result& result) {
  return OnlyCounts(result) &&
         (result.meaning() == proto::Result::PLAIN || result.meaning() == proto::Result::WHOLE);
}

// Pairs by id and device, and where that leaves a choice, by hardware. The tests of `now` come
// first, in their order.
std::vector<TestPair> PairTests(const proto::Results& old, const proto::Results& now);

// Whether the baseline tested the very same code as the run did, wherever its files lay.
bool IsOwnBaseline(const proto::Results& results);

// Each is like "driver: 535.1 → 550.2". They are not escaped.
std::vector<std::string> Differences(const proto::Environment& old, const proto::Environment& now);
// The algorithm, the declared traits, the inputs and how it was timed.
std::vector<std::string> Differences(const proto::Result& old, const proto::Result& now);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_PAIRS_H_
