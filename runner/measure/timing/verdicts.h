// What the observations of a comparison say, as a verdict with its reason.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_VERDICTS_H_
#define ASSAY_RUNNER_MEASURE_TIMING_VERDICTS_H_

#include <optional>
#include <string>
#include <vector>

#include "runner/base/stats/decision.h"
#include "runner/proto/result.pb.h"

namespace assay {

struct SpeedFinding {
  proto::Verdict verdict = proto::PASS;
  proto::Cause cause = proto::NONE;
  std::string message = {};
};

// Gives `timing` the finding, if that is graver than its own.
void KeepGraver(const SpeedFinding& finding, proto::Timing& timing);

// "+7.1%", or "2.40×" for a large change.
std::string ChangeText(double ratio);

// Sets the ratio, its interval and the verdict, and `against` but for its method, label and time,
// which must be there. `evidence`, such as "12 pairs", says what the reading rests on.
void JudgeChange(const Reading& reading, double threshold_percent, const std::string& evidence,
                 proto::Timing& timing);
// The same from the ratios of pairs, which it also records.
void JudgePairs(const std::vector<double>& ratios, double threshold_percent, const Bounds& bounds,
                proto::Timing& timing);

// For ratios of my time over the other kernel's. `origin` is what asks for it.
Band SpeedupBand(double at_least);
SpeedFinding JudgeSpeedup(const Reading& reading, double at_least, const std::string& over,
                          const std::string& origin);

// Noise only adds time, so a limit is broken when even the fastest samples are over it, and met
// when the typical ones are under it. A fastest time of zero is unknown.
Reading ReadAgainstLimit(const std::vector<double>& typical_ns,
                         const std::vector<double>& fastest_ns, double most_ns,
                         const Bounds& bounds);
SpeedFinding JudgeLimit(const Reading& reading, double most_ns, const std::string& origin);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_VERDICTS_H_
