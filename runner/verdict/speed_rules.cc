#include "runner/verdict/speed_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/verdict/aspect_rules.h"
#include "runner/verdict/findings.h"

namespace assay {
namespace {

void JudgeSpeedup(const Comparand& other, const SpeedGate& gate, const Bounds& bounds,
                  proto::Result& result) {
  const Reading reading = Read(other.ratios, SpeedupBand(gate.value), bounds);
  if (reading.decision == Decision::kPass) return;
  const std::string range =
      reading.interval
          ? fmt::format("{:.2f}× to {:.2f}×", 1 / reading.interval->high, 1 / reading.interval->low)
          : "too few pairs for an interval";
  const std::string what =
      fmt::format("{:.2f}× the speed of {} ({}), and {} asks for at least {:g}×",
                  1 / reading.median, other.name, range, gate.origin, gate.value);
  if (reading.decision == Decision::kAlarm)
    return AddSlower(proto::Finding::OTHER_KERNEL, "only " + what, result);
  AddUnsettled(proto::Finding::OTHER_KERNEL, what, result);
}

void JudgeComparand(const Comparand& other, const Bounds& bounds, proto::Result& result) {
  if (other.ratios.empty()) {
    if (!other.gated()) return;
    return AddFinding(MakeFinding(other.is_baseline ? proto::Finding::BASELINE_TIME
                                                    : proto::Finding::OTHER_KERNEL,
                                  proto::INCONCLUSIVE, proto::NOT_COMPARABLE, other.why_absent),
                      result);
  }
  for (const SpeedGate& gate : other.min_speedups) JudgeSpeedup(other, gate, bounds, result);
  if (other.threshold_percent) {
    JudgeChange(Read(other.ratios, Band::Threshold(*other.threshold_percent), bounds),
                *other.threshold_percent, Count(std::ssize(other.ratios), "pair"), result);
  }
  JudgeAspects(other, bounds, result);
}

void JudgeTimeLimit(const SpeedFacts& facts, const Bounds& bounds, proto::Result& result) {
  if (!facts.time_limit_ns) return;
  const SpeedGate& limit = *facts.time_limit_ns;
  const auto& typical = result.timing().process_ns();
  const Reading reading =
      ReadAgainstLimit({typical.begin(), typical.end()}, facts.fastest_ns, limit.value, bounds);
  if (reading.decision == Decision::kPass) return;
  std::string range = "too few processes for an interval";
  if (reading.interval) {
    const auto [low, high] = *reading.interval;
    range = (low > 0 ? FormatNanoseconds(low) + " to " : "at most ") + FormatNanoseconds(high);
  }
  const std::string what =
      fmt::format("takes {} ({}), and {} allows {}", FormatNanoseconds(reading.median), range,
                  limit.origin, FormatNanoseconds(limit.value));
  if (reading.decision == Decision::kAlarm)
    return AddSlower(proto::Finding::TIME_LIMIT, what, result);
  AddUnsettled(proto::Finding::TIME_LIMIT, what, result);
}

void JudgePlausibility(LeastWork work, const proto::Environment& environment,
                       proto::Result& result) {
  proto::Timing& timing = *result.mutable_timing();
  const SpeedCeiling most = SpeedCeilingOf(environment, timing.threads(), work.bytes);
  const double bytes = work.bytes / timing.median_ns();
  const double flops = work.flops / timing.median_ns();
  const bool too_many_bytes = most.bytes_per_ns > 0 && bytes > most.bytes_per_ns;
  if (!too_many_bytes && flops <= most.flops_per_ns) return;
  if (timing.has_against()) timing.mutable_against()->set_faster(false);
  AddFinding(
      MakeFinding(proto::Finding::PLAUSIBILITY, proto::INCONCLUSIVE, proto::IMPOSSIBLE_SPEED,
                  fmt::format("{} a call would be {:.0f} {}, which this device cannot reach; the "
                              "kernel skips its work "
                              "or finishes it after it returns, so its time is not believed",
                              FormatNanoseconds(timing.median_ns()), too_many_bytes ? bytes : flops,
                              too_many_bytes ? "GB/s" : "GFLOP/s")),
      result);
}

// A test that declined when it was timed has met none of its gates.
void JudgeUntimed(const SpeedFacts& facts, proto::Result& result) {
  proto::Finding::Source source = proto::Finding::BASELINE_TIME;
  for (const Comparand& other : facts.comparands) {
    if (other.gated() && !other.is_baseline) source = proto::Finding::OTHER_KERNEL;
  }
  if (facts.time_limit_ns) source = proto::Finding::TIME_LIMIT;
  AddFinding(MakeFinding(source, proto::INCONCLUSIVE, proto::NOT_COMPARABLE, facts.why_untimed),
             result);
}

}  // namespace

void JudgeSpeed(const SpeedFacts& facts, const Bounds& bounds,
                const proto::Environment& environment, proto::Result& result) {
  if (!facts.why_untimed.empty()) return JudgeUntimed(facts, result);
  for (const Comparand& other : facts.comparands)
    JudgeComparand(other, bounds.ForStart(other.slow_start), result);
  JudgeTimeLimit(facts, bounds.ForStart(facts.slow_start), result);
  JudgePlausibility(facts.least_work, environment, result);
}

void JudgeChange(const Reading& reading, double threshold_percent, const std::string& evidence,
                 proto::Result& result) {
  proto::Timing& timing = *result.mutable_timing();
  proto::Against& against = *timing.mutable_against();
  const proto::Finding::Source source = against.method() == proto::Against::RELATIVE
                                            ? proto::Finding::OTHER_KERNEL
                                            : proto::Finding::BASELINE_TIME;
  against.set_threshold_percent(threshold_percent);
  timing.set_ratio(reading.median);
  if (!reading.interval) {
    timing.clear_ratio_low();
    timing.clear_ratio_high();
    return AddUnsettled(
        source,
        fmt::format("its time changed by {} against {}, but {} can rule nothing out",
                    ChangeText(reading.median), against.label(), evidence),
        result);
  }
  const auto [low, high] = *reading.interval;
  timing.set_ratio_low(low);
  timing.set_ratio_high(high);
  against.set_faster(reading.improved);
  const std::string change =
      fmt::format("{}: {} ({} to {}, from {})", against.label(), ChangeText(reading.median),
                  ChangeText(low), ChangeText(high), evidence);
  if (reading.decision == Decision::kAlarm) {
    AddSlower(source, "slower than " + change, result);
  } else if (reading.decision == Decision::kUndecided) {
    AddUnsettled(source,
                 fmt::format("against {}; a slowdown beyond {} is ruled out, but not one of {:g}%",
                             change, ChangeText(high), threshold_percent),
                 result);
  } else if (reading.improved) {
    AddFinding(MakeFinding(source, proto::PASS, proto::NONE, "faster than " + change), result);
  }
}

void AddUnsettled(proto::Finding::Source source, const std::string& what, proto::Result& result) {
  const char* advice = source == proto::Finding::BASELINE_TIME &&
                               result.timing().against().method() == proto::Against::STORED
                           ? "with the old build as --baseline, noise between runs cancels"
                           : "a larger --time-budget or a quieter machine would settle it";
  AddFinding(MakeFinding(source, proto::INCONCLUSIVE, proto::NOISY, what + "; " + advice), result);
}

void AddSlower(proto::Finding::Source source, const std::string& what, proto::Result& result) {
  AddFinding(MakeFinding(source, proto::REGRESSION, proto::SLOWER, what), result);
}

void AddNotComparable(const std::string& why, proto::Result& result) {
  AddFinding(
      MakeFinding(proto::Finding::BASELINE_TIME, proto::INCONCLUSIVE, proto::NOT_COMPARABLE, why),
      result);
}

bool HasBaselineRatio(const proto::Timing& timing) {
  const proto::Against::Method method = timing.against().method();
  return timing.has_ratio() &&
         (method == proto::Against::PAIRED || method == proto::Against::STORED);
}

void ClearRatio(proto::Timing& timing) {
  timing.clear_against();
  timing.clear_ratio();
  timing.clear_ratio_low();
  timing.clear_ratio_high();
}

std::string ChangeText(double ratio) {
  return ratio >= 2 ? fmt::format("{:.2f}×", ratio) : fmt::format("{:+.1f}%", 100 * (ratio - 1));
}

}  // namespace assay
