// What checking a test found. It holds a cause and a message, which are facts. The rules in
// verdict/ turn them into a verdict later.
#ifndef ASSAY_RUNNER_MEASURE_CHECK_RESULT_H_
#define ASSAY_RUNNER_MEASURE_CHECK_RESULT_H_

#include <string>

#include "runner/base/causes.h"
#include "runner/proto/worker.pb.h"

namespace assay {

struct CheckResult {
  proto::Cause cause() const { return accuracy.measured_cause(); }
  bool failed() const { return WentWrong(cause()); }

  proto::Accuracy accuracy;
  proto::RunFacts run;
  std::string output;  // The end of what the kernel printed.
};

// Thrown to end a check, or the timing of one side, before it has outputs to compare.
struct CheckEnded {
  proto::Fault fault;
};
[[noreturn]] void EndCheck(proto::Cause cause, const std::string& message,
                           const std::string& output = "");

// The result of a check that a fault ended.
CheckResult Faulted(const proto::Fault& fault);

// The simulator gives poison to a read that races, and prints a note. If the test then went wrong
// in any way, this makes the race its cause.
void BlameNotedRace(CheckResult& check);
// Sets the measured cause and the message. A fault without a cause counts as a crash.
void SetCause(proto::Cause cause, const std::string& message, proto::Accuracy& accuracy);

// The same from the outputs: the first that is beyond its limits, or else the first whose bits
// differ between runs although the kernel has not declared that.
void SetCauseFromOutputs(proto::Accuracy& accuracy);

// Whether the kernel ran and had no element to compute.
bool HasEmptyOutputs(const proto::Accuracy& accuracy);
// Whether the limits of some output would admit zeros or a 10% error.
bool IsWeak(const proto::Accuracy& accuracy);
// Whether it has outputs, and no element of them is far beyond its limit.
bool IsFaint(const proto::Accuracy& accuracy);

void RecordCheck(CheckResult check, proto::Result& result);
void RecordTraits(const proto::Traits& traits, proto::Result& result);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_CHECK_RESULT_H_
