#include "runner/verdict/other_times.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/stats/student.h"
#include "runner/base/text.h"
#include "runner/device/machine_key.h"
#include "runner/verdict/cell_rules.h"
#include "runner/verdict/findings.h"
#include "runner/verdict/pairs.h"
#include "runner/verdict/speed_rules.h"

namespace assay {
namespace {

// The samples of one run share its luck, so more than this many narrow no interval.
constexpr unsigned kMostSamples = 10;
// A misread unit divides a time by 1,000, and may hide a slowdown of twenty.
constexpr double kLeastBelievableRatio = 0.02;
constexpr double kChanceOnEachSide = 0.005;

bool KnowsNoise(const proto::Timing& timing) {
  return timing.has_spread() && std::isfinite(timing.spread()) && timing.sample_count() > 1;
}

// Half the width of Welch's interval for the logarithm of the ratio.
double Margin(const proto::Timing& old, const proto::Timing& now) {
  double variance = 0;
  double weights = 0;
  for (const proto::Timing* side : {&old, &now}) {
    const double count = std::min(side->sample_count(), kMostSamples);
    const double part = std::min(side->spread() * side->spread(), 1e4) / count;
    variance += part;
    weights += part * part / (count - 1);
  }
  if (weights == 0) return 0;
  const double freedom = std::max(std::floor(variance * variance / weights + 1e-9), 1.0);
  return std::min(StudentQuantile(freedom, kChanceOnEachSide) * std::sqrt(variance), 10.0);
}

void JudgeRatio(const proto::Timing& old, proto::Result& result, double threshold_percent) {
  proto::Timing& now = *result.mutable_timing();
  const double ratio = now.median_ns() / old.median_ns();
  const bool interval = KnowsNoise(old) && KnowsNoise(now);
  const double margin = interval ? Margin(old, now) : 0;
  now.set_ratio(ratio);
  if (interval) {
    now.set_ratio_low(ratio * std::exp(-margin));
    now.set_ratio_high(ratio * std::exp(margin));
  }
  proto::Against& against = *now.mutable_against();
  against.set_method(proto::Against::STORED);
  against.set_median_ns(old.median_ns());
  against.set_threshold_percent(threshold_percent);

  const double distance = std::abs(std::log(ratio));
  if (distance <= std::log1p(threshold_percent / 100) + 1e-12) return;
  const std::string change =
      fmt::format("{:.1f}% {}", 100 * std::abs(ratio - 1), ratio > 1 ? "more time" : "less time");
  if (distance <= margin) {
    AddFinding(
        MakeFinding(proto::Finding::BASELINE_TIME, proto::INCONCLUSIVE, proto::NOISY,
                    change + " than the baseline, which the noise of the samples could explain"),
        result);
  } else if (ratio > 1) {
    AddFinding(MakeFinding(proto::Finding::BASELINE_TIME, proto::REGRESSION, proto::SLOWER,
                           fmt::format("{} than the baseline, and the threshold is {}%", change,
                                       threshold_percent)),
               result);
  } else if (ratio < kLeastBelievableRatio) {
    AddFinding(
        MakeFinding(proto::Finding::BASELINE_TIME, proto::INCONCLUSIVE, proto::IMPOSSIBLE_SPEED,
                    change + " than the baseline, which suggests another unit, another "
                             "decimal mark or work that was left out"),
        result);
  } else {
    against.set_faster(true);
  }
}

}  // namespace

void JudgeOtherTimes(const proto::Results& old, proto::Results& now, double threshold_percent) {
  int64_t foreign = 0;
  int64_t bare = 0;
  int64_t summarised = 0;
  int64_t sampled = 0;
  for (const TestPair& pair : PairTests(old, now)) {
    if (!BothTimed(pair)) continue;
    const proto::Timing& before = pair.old->timing();
    proto::Result& result = *now.mutable_results(pair.index);
    const proto::Timing& after = result.timing();
    if (!MachineKey::MayBeSameHardware(
            old.environments(static_cast<int>(pair.old->environment())),
            now.environments(static_cast<int>(pair.now->environment())))) {
      AddNotComparable(kFromAnotherMachine, result);
      ++foreign;
      continue;
    }
    if (OneLacksUnit(*pair.old, result)) {
      AddNotComparable("only one of the two times has a unit", result);
      continue;
    }
    JudgeRatio(before, result, threshold_percent);
    const bool raw = !before.samples_ns().empty() && !after.samples_ns().empty();
    ++(!after.has_ratio_low() ? bare : (raw ? sampled : summarised));
  }
  const auto note = [&](int64_t count, const std::string& text) {
    if (count > 0) now.add_notes(Count(count, "time") + ": " + text);
  };
  note(foreign, "not comparable, because the files are from different machines");
  note(bare, fmt::format("no samples to judge noise by, so the --threshold of {}% alone decided",
                         threshold_percent));
  note(summarised, fmt::format("no raw samples, so the --threshold of {}% decided, unless the "
                               "spread that the files state could explain the change",
                               threshold_percent));
  note(sampled, fmt::format("the --threshold of {}% decided, unless the noise of the samples could "
                            "explain the change",
                            threshold_percent));
}

}  // namespace assay
