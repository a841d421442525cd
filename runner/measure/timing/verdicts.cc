#include "runner/measure/timing/verdicts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runner/base/stats/median.h"
#include "runner/base/text.h"

namespace assay {
namespace {

constexpr const char* kMoreTime = "a larger --time-budget or a quieter machine would settle it";

SpeedFinding Noisy(const std::string& what) {
  return {proto::INCONCLUSIVE, proto::NOISY, fmt::format("{}; {}", what, kMoreTime)};
}

}  // namespace

void KeepGraver(const SpeedFinding& finding, proto::Timing& timing) {
  constexpr std::array kMildestFirst = {proto::NOT_JUDGED, proto::PASS, proto::INCONCLUSIVE,
                                        proto::REGRESSION};
  const auto rank = [&](proto::Verdict verdict) {
    return std::ranges::find(kMildestFirst, verdict);
  };
  if (finding.verdict == timing.verdict() && !finding.message.empty() &&
      !timing.message().empty()) {
    timing.set_message(timing.message() + "; and " + finding.message);
  } else if (rank(finding.verdict) >= rank(timing.verdict()) &&
             (finding.verdict != timing.verdict() || timing.message().empty())) {
    timing.set_verdict(finding.verdict);
    timing.set_cause(finding.cause);
    timing.set_message(finding.message);
  }
}

std::string ChangeText(double ratio) {
  return ratio >= 2 ? fmt::format("{:.2f}×", ratio) : fmt::format("{:+.1f}%", 100 * (ratio - 1));
}

void JudgeChange(const Reading& reading, double threshold_percent, const std::string& evidence,
                 proto::Timing& timing) {
  proto::Against& against = *timing.mutable_against();
  against.set_threshold_percent(threshold_percent);
  timing.set_ratio(reading.median);
  if (!reading.interval) {
    return KeepGraver(
        Noisy(fmt::format("its time changed by {} against {}, but {} can rule nothing out",
                          ChangeText(reading.median), against.label(), evidence)),
        timing);
  }
  const auto [low, high] = *reading.interval;
  timing.set_ratio_low(low);
  timing.set_ratio_high(high);
  against.set_faster(reading.improved);
  const std::string change = fmt::format("{} ({} to {}, from {})", ChangeText(reading.median),
                                         ChangeText(low), ChangeText(high), evidence);
  if (reading.decision == Decision::kAlarm) {
    KeepGraver({proto::REGRESSION, proto::SLOWER,
                fmt::format("slower than {}: {}", against.label(), change)},
               timing);
  } else if (reading.decision == Decision::kPass) {
    KeepGraver({proto::PASS, proto::NONE,
                against.faster() ? fmt::format("faster than {}: {}", against.label(), change) : ""},
               timing);
  } else {
    const std::string what =
        fmt::format("against {}: {}; a slowdown beyond {} is ruled out, but not one of {:g}%",
                    against.label(), change, ChangeText(high), threshold_percent);
    const bool stored = against.method() == proto::Against::STORED;
    KeepGraver(
        stored
            ? SpeedFinding{proto::INCONCLUSIVE, proto::NOISY,
                           what + "; with the old build as --baseline, noise between runs cancels"}
            : Noisy(what),
        timing);
  }
}

void JudgePairs(const std::vector<double>& ratios, double threshold_percent, const Bounds& bounds,
                proto::Timing& timing) {
  timing.mutable_against()->mutable_pair_ratios()->Assign(ratios.begin(), ratios.end());
  JudgeChange(Read(ratios, Band::Threshold(threshold_percent), bounds), threshold_percent,
              Count(std::ssize(ratios), "pair"), timing);
}

Band SpeedupBand(double at_least) { return {1 / at_least, 1 / at_least}; }

SpeedFinding JudgeSpeedup(const Reading& reading, double at_least, const std::string& over,
                          const std::string& origin) {
  if (reading.decision == Decision::kPass) return {};
  const std::string range =
      reading.interval
          ? fmt::format("{:.2f}× to {:.2f}×", 1 / reading.interval->high, 1 / reading.interval->low)
          : "too few pairs for an interval";
  const std::string what =
      fmt::format("{:.2f}× the speed of {} ({}), and {} asks for at least {:g}×",
                  1 / reading.median, over, range, origin, at_least);
  if (reading.decision == Decision::kAlarm)
    return {proto::REGRESSION, proto::SLOWER, "only " + what};
  return Noisy(what);
}

Reading ReadAgainstLimit(const std::vector<double>& typical_ns,
                         const std::vector<double>& fastest_ns, double most_ns,
                         const Bounds& bounds) {
  Reading reading = {Median(typical_ns), bounds.run.Of(typical_ns)};
  if (!reading.interval) return reading;
  reading.interval->low = bounds.run.Of(fastest_ns).value_or(Interval{}).low;
  reading.decision = Decide(*reading.interval, {most_ns, most_ns});
  reading.settled = reading.decision != Decision::kUndecided;
  return reading;
}

SpeedFinding JudgeLimit(const Reading& reading, double most_ns, const std::string& origin) {
  if (reading.decision == Decision::kPass) return {};
  std::string range = "too few processes for an interval";
  if (reading.interval) {
    const auto [low, high] = *reading.interval;
    range = (low > 0 ? FormatNanoseconds(low) + " to " : "at most ") + FormatNanoseconds(high);
  }
  const std::string what =
      fmt::format("takes {} ({}), and {} allows {}", FormatNanoseconds(reading.median), range,
                  origin, FormatNanoseconds(most_ns));
  if (reading.decision == Decision::kAlarm) return {proto::REGRESSION, proto::SLOWER, what};
  return Noisy(what);
}

}  // namespace assay
