#include "runner/verdict/accuracy_verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runner/worker/accuracy/compare.h"

namespace assay {
namespace {

std::string Times(double ratio) {
  return ratio < 100   ? fmt::format("{:.3g}×", ratio)
         : ratio < 1e6 ? fmt::format("{:.0f}×", ratio)
                       : fmt::format("{:.2g}×", ratio);
}

std::string DescribeWorst(const proto::OutputAccuracy& output) {
  const proto::Element& worst = output.worst();
  const std::string place =
      fmt::format("worst at [{}]: got {:.9g}", fmt::join(worst.position(), ", "),
                  std::isnan(worst.got()) ? NAN : worst.got());
  if (std::isinf(worst.limit())) return place + " in a row that the reference did not compute";
  return fmt::format(
      "{}, expected {:.9g}, limit {:.3g}{}", place, worst.expected(), worst.limit(),
      std::isfinite(output.error()) ? " (error " + Times(output.error()) + " the limit)" : "");
}

std::string DescribeMismatch(const proto::OutputAccuracy& output) {
  std::string what;
  if (output.wrong() > 0) {
    what = fmt::format("{}{:.0f} of {:.0f} elements {} wrong",
                       output.checked() < output.elements() ? "at least " : "", output.wrong(),
                       output.elements(), output.wrong() == 1 ? "is" : "are");
  } else {
    const double worst = WorstRatio(output);
    const char* statistic = worst == output.bias_ratio() ? "mean signed error" : "RMS error";
    what = fmt::format(
        "{}{} is {} what its arithmetic explains, though no single element is beyond its limit",
        worst == output.row_rms_ratio() ? "one row's " : "the ", statistic, Times(worst));
  }
  std::string message = fmt::format("{}: {}; {}", output.name(), what, DescribeWorst(output));
  if (!output.pattern().empty()) message += "; " + output.pattern();
  // Poison differs between runs by design.
  if (output.differing() > 0 && !output.may_differ() && !std::isnan(output.worst().got()))
    message += fmt::format("; runs disagree, and this is run {}", output.run());
  return message;
}

void Set(proto::Accuracy& accuracy, proto::Verdict verdict, proto::Cause cause,
         const std::string& message) {
  accuracy.set_measured_verdict(verdict);
  accuracy.set_measured_cause(cause);
  accuracy.set_message(message);
}

}  // namespace

bool HasEmptyOutputs(const proto::Accuracy& accuracy) {
  const auto& outputs = accuracy.outputs();
  return !outputs.empty() && std::all_of(outputs.begin(), outputs.end(),
                                         [](const auto& output) { return output.elements() == 0; });
}

void JudgeOutputs(proto::Accuracy& accuracy) {
  for (const proto::OutputAccuracy& output : accuracy.outputs()) {
    if (!(WorstRatio(output) <= 1))
      return Set(accuracy, proto::FAIL, proto::MISMATCH, DescribeMismatch(output));
  }
  for (const proto::OutputAccuracy& output : accuracy.outputs()) {
    if (output.differing() == 0 || output.may_differ()) continue;
    return Set(
        accuracy, proto::FLAKY, proto::NONDETERMINISTIC,
        fmt::format(
            "{}: {:.0f} of {:.0f} elements differ between runs on the same input, by up to {:.3g}; "
            "every run is within its limits",
            output.name(), output.differing(), output.elements(), output.max_difference()));
  }
  Set(accuracy, proto::PASS, proto::NONE, "");
}

void JudgeFault(const proto::Fault& fault, proto::Accuracy& accuracy) {
  switch (fault.cause()) {
    case proto::DECLINED:
    case proto::UNAVAILABLE:
    case proto::LISTED:
    case proto::CUDNN_OFF:
    case proto::TOO_LARGE:
    case proto::ABANDONED:
      return Set(accuracy, proto::SKIP, fault.cause(), fault.message());
    default:
      return Set(accuracy, proto::FAIL, fault.cause() == proto::NONE ? proto::CRASH : fault.cause(),
                 fault.message());
  }
}

}  // namespace assay
