#include "runner/verdict/aspect_rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/stats/median.h"
#include "runner/base/text.h"
#include "runner/measure/timing/aspect_gates.h"
#include "runner/verdict/findings.h"
#include "runner/verdict/speed_rules.h"

namespace assay {
namespace {

std::string ValueText(const Aspect& aspect, double value) {
  if (aspect.unit == Aspect::Unit::kNanoseconds) return FormatNanoseconds(value);
  if (aspect.unit == Aspect::Unit::kBytes) return FormatBytes(value);
  return Count(static_cast<int64_t>(value), "thread");
}

proto::Against::Aspect Summarise(size_t index, const Comparand& other, const Bounds& bounds) {
  const AspectSamples& samples = other.aspects[index];
  const std::vector<double> ratios = RatiosOf(index, samples);
  proto::Against::Aspect summary;
  summary.set_name(std::string(kAspects[index].name));
  summary.set_pairs(ratios.size());
  if (ratios.empty()) return summary;
  summary.set_value(Median(samples.mine));
  summary.set_old_value(Median(samples.other));
  summary.set_ratio(Median(ratios));
  if (const std::optional<Interval> interval = bounds.test.Of(ratios)) {
    summary.set_ratio_low(interval->low);
    summary.set_ratio_high(interval->high);
  }
  return summary;
}

std::string Describe(const Aspect& aspect, const proto::Against::Aspect& summary,
                     const std::string& other) {
  const std::string values =
      fmt::format("{} is {}, against {} for {}", aspect.phrase, ValueText(aspect, summary.value()),
                  ValueText(aspect, summary.old_value()), other);
  const std::string pairs = Count(summary.pairs(), "pair");
  // A ratio to a value below the floor would not be that of the two numbers.
  if (!summary.has_ratio_low() || std::min(summary.value(), summary.old_value()) < aspect.floor)
    return fmt::format("{} (from {})", values, pairs);
  return fmt::format("{} ({} to {}, from {})", values, ChangeText(summary.ratio_low()),
                     ChangeText(summary.ratio_high()), pairs);
}

// Whether an aspect that has no gate has changed enough to be mentioned, either way.
bool IsNews(const Aspect& aspect, const Comparand& other, const std::vector<double>& ratios,
            const proto::Against::Aspect& summary) {
  if (!summary.has_ratio_low()) return false;
  // The interval of few pairs is wide even where all of them show a large change.
  const double low = other.slow_start ? std::ranges::min(ratios) : summary.ratio_low();
  const double high = other.slow_start ? std::ranges::max(ratios) : summary.ratio_high();
  const double typical = aspect.is_a_call ? Median(other.ratios) : 1;
  const double margin = 1 + aspect.least_growth * (other.slow_start ? 2 : 1);
  return low > std::max(typical, 1.0) * margin || high < std::min(typical, 1.0) / margin;
}

void JudgeGate(const AspectGate& gate, const Comparand& other, const Bounds& bounds,
               proto::Against::Aspect& summary, proto::Result& result) {
  const Aspect& aspect = kAspects[gate.aspect];
  const std::vector<double> ratios = RatiosOf(gate.aspect, other.aspects[gate.aspect]);
  if (!NeedsDecision(gate, ratios, Median(other.ratios))) return;
  const auto source =
      other.is_baseline ? proto::Finding::BASELINE_TIME : proto::Finding::OTHER_KERNEL;
  if (ratios.empty()) {
    return AddFinding(
        MakeFinding(source, proto::INCONCLUSIVE, proto::NOT_COMPARABLE,
                    fmt::format("{} cannot be measured on this system", aspect.phrase)),
        result);
  }
  const Reading reading = Read(ratios, gate.band, bounds.ForAspects());
  if (reading.decision == Decision::kPass) return;
  if (reading.interval) {
    summary.set_ratio_low(reading.interval->low);
    summary.set_ratio_high(reading.interval->high);
  }
  std::string what = Describe(aspect, summary, other.name);
  if (gate.speedup != nullptr) {
    what += fmt::format(", and {} asks for at least {:g}× the speed", gate.speedup->origin,
                        gate.speedup->value);
  }
  if (reading.decision == Decision::kAlarm) {
    summary.set_slower(true);
    summary.set_change(what);
    AddSlower(source, what, result);
  } else if (!aspect.gated || result.timing().verdict() != proto::REGRESSION) {
    AddUnsettled(source, what, result);
  }
}

}  // namespace

void JudgeAspects(const Comparand& other, const Bounds& bounds, proto::Result& result) {
  ByAspect<proto::Against::Aspect> summaries;
  for (size_t i = 0; i < kAspects.size(); ++i) summaries[i] = Summarise(i, other, bounds);
  for (const AspectGate& gate : AspectGatesOf(other))
    JudgeGate(gate, other, bounds, summaries[gate.aspect], result);

  const proto::Against& against = result.timing().against();
  const bool of_baseline = against.method() == proto::Against::PAIRED;
  if (against.label() != other.name || of_baseline != other.is_baseline) return;
  for (size_t i = 0; i < kAspects.size(); ++i) {
    proto::Against::Aspect& summary = summaries[i];
    if (summary.pairs() == 0) continue;
    // Two different kernels are expected to differ.
    if (of_baseline && !kAspects[i].gated && !summary.slower() &&
        IsNews(kAspects[i], other, RatiosOf(i, other.aspects[i]), summary))
      summary.set_change(Describe(kAspects[i], summary, other.name));
    *result.mutable_timing()->mutable_against()->add_aspects() = std::move(summary);
  }
}

}  // namespace assay
