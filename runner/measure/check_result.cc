#include "runner/measure/check_result.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runner/base/text.h"
#include "runner/plan/registration.h"
#include "runner/worker/accuracy/compare.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {
namespace {

std::string Times(double ratio) {
  return ratio < 100   ? fmt::format("{:.3g}×", ratio)
         : ratio < 1e6 ? fmt::format("{:.0f}×", ratio)
                       : fmt::format("{:.2g}×", ratio);
}

std::string DescribeWorst(const proto::OutputAccuracy& output) {
  const proto::Element& worst = output.worst();
  std::vector<std::string> indices;
  for (const uint32_t index : worst.position()) {
    const auto axis = static_cast<int>(indices.size());
    indices.push_back((axis < worst.axes_size() ? worst.axes(axis) + " " : "") +
                      std::to_string(index));
  }
  const std::string place = fmt::format("worst at [{}]: got {:.9g}", fmt::join(indices, ", "),
                                        std::isnan(worst.got()) ? NAN : worst.got());
  if (std::isinf(worst.limit())) return place + " in a row that the reference did not compute";
  return fmt::format(
      "{}, expected {:.9g}, limit {:.3g}{}", place, worst.expected(), worst.limit(),
      std::isfinite(output.error()) ? " (error " + Times(output.error()) + " the limit)" : "");
}

std::string DescribeMismatch(const proto::OutputAccuracy& output) {
  if (!output.invalid().empty())
    return fmt::format("{}: the op's validator rejects it: {}", output.name(), output.invalid());
  std::string what;
  if (output.ceiling_ratio() > 1) {
    what = fmt::format(
        "the relative error is {} the most that any trait allows on a well-conditioned problem, "
        "and only a tolerance entry can allow more",
        Times(output.ceiling_ratio()));
  } else if (output.wrong() > 0) {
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
  if (output.run() == kWarmUpRun) {
    return message +
           "; only its first call is wrong, as when an autotuner's trials add to an output or "
           "overwrite an input; Triton's have reset_to_zero and restore_value for that";
  }
  // Poison differs between runs by design.
  if (output.differing() > 0 && !output.may_differ() && !std::isnan(output.worst().got()))
    message += fmt::format("; runs disagree, and this is run {}", output.run());
  return message;
}

}  // namespace

void EndCheck(proto::Cause cause, const std::string& message, const std::string& output) {
  CheckEnded ended;
  ended.fault.set_cause(cause);
  ended.fault.set_message(message);
  ended.fault.set_output(output);
  throw CheckEnded(ended);
}

CheckResult Faulted(const proto::Fault& fault) {
  CheckResult check = {{}, {}, fault.output()};
  SetCause(fault.cause(), fault.message(), check.accuracy);
  return check;
}

void BlameNotedRace(CheckResult& check) {
  constexpr std::string_view kNote = "note: ";
  const size_t note = check.output.find(std::string(kNote) + "a race on ");
  if (note == std::string::npos || !check.failed()) return;
  const size_t start = note + kNote.size();
  if (check.cause() != proto::RACE)
    SetCause(proto::RACE, check.output.substr(start, check.output.find('\n', start) - start),
             check.accuracy);
  check.accuracy.clear_outputs();
  // The other notes are about the same race, or about its poison.
  std::string rest;
  for (const std::string& line : Split(check.output, '\n'))
    rest += line.starts_with(kNote) ? "" : line + "\n";
  check.output = Trim(rest);
}

void SetCause(proto::Cause cause, const std::string& message, proto::Accuracy& accuracy) {
  accuracy.set_measured_cause(cause == proto::NONE ? proto::CRASH : cause);
  accuracy.set_message(message);
}

void SetCauseFromOutputs(proto::Accuracy& accuracy) {
  for (const proto::OutputAccuracy& output : accuracy.outputs()) {
    if (!(WorstRatio(output) <= 1))
      return SetCause(proto::MISMATCH, DescribeMismatch(output), accuracy);
  }
  for (const proto::OutputAccuracy& output : accuracy.outputs()) {
    if (output.differing() == 0 || output.may_differ()) continue;
    return SetCause(
        proto::NONDETERMINISTIC,
        fmt::format(
            "{}: {:.0f} of {:.0f} elements differ between runs on the same input, by up to {:.3g}; "
            "every run is within its limits",
            output.name(), output.differing(), output.elements(), output.max_difference()),
        accuracy);
  }
}

bool HasEmptyOutputs(const proto::Accuracy& accuracy) {
  const auto& outputs = accuracy.outputs();
  return !outputs.empty() && std::all_of(outputs.begin(), outputs.end(),
                                         [](const auto& output) { return output.elements() == 0; });
}

bool IsWeak(const proto::Accuracy& accuracy) {
  return std::ranges::any_of(accuracy.outputs(), &proto::OutputAccuracy::weak);
}

bool IsFaint(const proto::Accuracy& accuracy) {
  constexpr double kFarBeyond = 4;
  return !accuracy.outputs().empty() &&
         std::ranges::all_of(accuracy.outputs(),
                             [](const auto& output) { return output.error() < kFarBeyond; });
}

void RecordCheck(CheckResult check, proto::Result& result) {
  if (!DidNotRun(check.cause())) result.set_output(check.output);
  *result.mutable_accuracy() = std::move(check.accuracy);
  if (!check.run.has_traits()) return;
  result.set_config(check.run.config());
  result.mutable_counters()->insert(check.run.counters().begin(), check.run.counters().end());
  RecordTraits(check.run.traits(), result);
}

void RecordTraits(const proto::Traits& traits, proto::Result& result) {
  const std::vector<std::string> loose = LooseTraits(traits);
  result.mutable_loose_traits()->Assign(loose.begin(), loose.end());
}

}  // namespace assay
