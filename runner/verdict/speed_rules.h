// The rules about times that were taken side by side: against the baseline or another kernel,
// against a limit, and against what the hardware can do.
#ifndef ASSAY_RUNNER_VERDICT_SPEED_RULES_H_
#define ASSAY_RUNNER_VERDICT_SPEED_RULES_H_

#include <string>

#include "runner/base/stats/decision.h"
#include "runner/measure/timing/speed_facts.h"
#include "runner/proto/result.pb.h"

namespace assay {

// Adds the findings about a timed test, and the interval that a threshold was decided on.
void JudgeSpeed(const SpeedFacts& facts, const Bounds& bounds,
                const proto::Environment& environment, proto::Result& result);

// The rule for a change of time, however it was measured. The timing's `against` has its method
// and label already. `evidence`, such as "12 pairs", says what the reading rests on.
void JudgeChange(const Reading& reading, double threshold_percent, const std::string& evidence,
                 proto::Result& result);

// For a gate that is undecided, and for one that is missed.
void AddUnsettled(proto::Finding::Source source, const std::string& what, proto::Result& result);
void AddSlower(proto::Finding::Source source, const std::string& what, proto::Result& result);

// For a time that the baseline has nothing to hold against.
void AddNotComparable(const std::string& why, proto::Result& result);
inline constexpr const char* kFromAnotherMachine = "the baseline's time is from another machine";

// Whether the ratio is against a baseline, and not against another kernel.
bool HasBaselineRatio(const proto::Timing& timing);
void ClearRatio(proto::Timing& timing);

// "+7.1%", or "2.40×" for a large change.
std::string ChangeText(double ratio);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_SPEED_RULES_H_
