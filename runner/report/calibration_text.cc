#include "runner/report/calibration_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/stats/median.h"
#include "runner/base/stats/replay.h"
#include "runner/base/text.h"

namespace assay {
namespace {

std::string Percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

// Counts the false alarms of the naive rule, which compares the times of two separate processes
// with a fixed percentage.
Replayed ReplayFixedRule(const std::vector<double>& times, double percent) {
  Replayed replayed;
  for (size_t i = 0; i < times.size() && times.size() > 1; ++i) {
    ++replayed.verdicts;
    if (times[(i + times.size() / 2) % times.size()] > times[i] * (1 + percent / 100))
      ++replayed.alarms;
  }
  return replayed;
}

void Add(Replayed part, Replayed& sum) {
  sum.verdicts += part.verdicts;
  sum.alarms += part.alarms;
}

}  // namespace

std::string DescribeCalibration(const std::vector<SelfComparison>& comparisons,
                                double threshold_percent, const Style& style) {
  const auto timed = std::ranges::count(comparisons, "", &SelfComparison::failure);
  const Bounds bounds(timed);
  std::vector<std::vector<std::string>> rows = {
      {"", "median", "pairs", "noise apart", "noise paired", "catches"}};
  std::string notes;
  std::vector<double> apart;
  std::vector<double> paired;
  std::vector<double> caught;
  Replayed gate;
  Replayed fixed;
  for (const SelfComparison& each : comparisons) {
    if (!each.failure.empty()) {
      notes +=
          style.Dim(Printable(fmt::format("note: {} was not timed: {}", each.id, each.failure))) +
          "\n";
      continue;
    }
    const std::optional<double> smallest = SmallestCaught(each.ratios, bounds);
    // The quotient of two separate times has the noise of both.
    rows.push_back({Printable(each.id), FormatNanoseconds(Median(each.process_ns)),
                    std::to_string(each.ratios.size()),
                    Percent(apart.emplace_back(std::sqrt(2) * Scatter(each.process_ns))),
                    Percent(paired.emplace_back(Scatter(each.ratios))),
                    smallest ? fmt::format("{:g}%", *smallest) : "-"});
    if (each.ratios.size() >= bounds.run.least()) caught.push_back(smallest.value_or(HUGE_VAL));
    Add(ReplayInTurn(each.ratios, Band::Threshold(threshold_percent), bounds), gate);
    Add(ReplayFixedRule(each.process_ns, threshold_percent), fixed);
  }

  std::string text =
      TableText(rows, "lrrrrr") + notes +
      fmt::format(
          "\nNoise in a ratio of identical code: {} from separate processes, {} side by side.\n",
          Percent(Median(apart)), Percent(Median(paired)));
  text += fmt::format(
      "False alarms at --threshold {0:g}: {1} in {2}. A fixed {0:g}% rule on separate processes: "
      "{3} in {4}.\n",
      threshold_percent, gate.alarms, Count(gate.verdicts, "verdict"), fixed.alarms,
      fixed.verdicts);
  if (caught.empty()) {
    return text + fmt::format(
                      "Smallest slowdown caught: unknown, as a verdict needs {} pairs; raise "
                      "--time-budget.\n",
                      bounds.run.least());
  }
  std::ranges::sort(caught);
  const auto show = [](double percent) {
    return std::isinf(percent) ? "over 100%" : fmt::format("{:g}%", percent);
  };
  return text + fmt::format(
                    "Smallest slowdown caught 19 times in 20: {} on the median test, {} on the "
                    "noisiest.\n",
                    show(caught[caught.size() / 2]), show(caught.back()));
}

}  // namespace assay
