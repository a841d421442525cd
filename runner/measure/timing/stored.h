// Holds the times of a run against those of an earlier one.
//
// Two runs differ by whatever the machine was doing, and nothing within either run shows that. So
// each test carries controls: fixed work, timed in the same moments. A test may feel a change of
// the machine more than its controls do, so their drift widens its interval and is not simply
// divided out.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_STORED_H_
#define ASSAY_RUNNER_MEASURE_TIMING_STORED_H_

#include <functional>
#include <string>

#include "runner/proto/result.pb.h"

namespace assay {

// Why the times of `old` say nothing about `now`, or nothing if they do. It reads only
// environments.
std::string WhyNotComparable(const proto::Results& old, const proto::Results& now);

// Gives each test that both runs timed a ratio, an interval and a timing verdict. `now` has none
// from another baseline. Returns WhyNotComparable, and changes nothing if that is not empty.
std::string JudgeStoredTimes(const proto::Results& old, proto::Results& now,
                             const std::function<double(const proto::Result&)>& threshold_percent);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_STORED_H_
