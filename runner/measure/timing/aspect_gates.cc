#include "runner/measure/timing/aspect_gates.h"

#include <algorithm>

#include "runner/base/stats/median.h"

namespace assay {

std::vector<AspectGate> AspectGatesOf(const Comparand& comparand) {
  std::vector<AspectGate> gates;
  for (size_t i = 0; comparand.threshold_percent && i < kAspects.size(); ++i) {
    const std::optional<double>& named = comparand.aspect_percents[i];
    if (!kAspects[i].gated) {
      if (named) gates.push_back({i, Band::Threshold(*named)});
      continue;
    }
    const double percent = named.value_or(*comparand.threshold_percent);
    gates.push_back({i, Band::Threshold(std::max(percent, 200 * kAspects[i].least_growth))});
  }
  // The strictest speed-up stands for all.
  const auto speedup = std::ranges::max_element(comparand.min_speedups, {}, &SpeedGate::value);
  if (speedup != comparand.min_speedups.end())
    gates.push_back({Aspect::kMean, SpeedupBand(speedup->value), &*speedup});
  return gates;
}

std::vector<double> RatiosOf(size_t aspect, const AspectSamples& samples) {
  std::vector<double> ratios(samples.mine.size());
  for (size_t i = 0; i < ratios.size(); ++i)
    ratios[i] = kAspects[aspect].Ratio(samples.mine[i], samples.other[i]);
  return ratios;
}

bool NeedsDecision(const AspectGate& gate, const std::vector<double>& ratios, double typical) {
  const Aspect& aspect = kAspects[gate.aspect];
  if (!aspect.gated) return true;
  if (ratios.empty()) return false;
  const double expected = aspect.is_a_call ? typical : 1;
  return Median(ratios) > std::max(gate.band.alarm_above, expected * (1 + aspect.least_growth));
}

}  // namespace assay
