#include "runner/base/stats/replay.h"

namespace assay {
namespace {

bool IsCaught(std::span<const double> ratios, size_t start, double percent, const Bounds& bounds) {
  std::vector<double> seen;
  Reading reading;
  while (!reading.settled && seen.size() < std::min(ratios.size(), 3 * bounds.run.least())) {
    seen.push_back(ratios[(start + seen.size()) % ratios.size()] * (1 + percent / 100));
    reading = Read(seen, Band::Threshold(percent), bounds);
  }
  return reading.decision == Decision::kAlarm;
}

}  // namespace

Replayed ReplayInTurn(std::span<const double> ratios, Band band, const Bounds& bounds) {
  Replayed replayed;
  std::vector<double> seen;
  for (const double ratio : ratios) {
    seen.push_back(ratio);
    const Reading reading = Read(seen, band, bounds);
    if (!reading.settled && seen.size() < MedianBounds::kMostObservations) continue;
    ++replayed.verdicts;
    if (reading.decision == Decision::kAlarm) ++replayed.alarms;
    seen.clear();
  }
  return replayed;
}

std::optional<double> SmallestCaught(std::span<const double> ratios, const Bounds& bounds) {
  if (ratios.size() < bounds.run.least()) return {};
  for (const double percent : {0.5, 1.0, 2.0, 3.0, 5.0, 7.0, 10.0, 15.0, 20.0, 30.0, 50.0, 100.0}) {
    size_t caught = 0;
    for (size_t start = 0; start < ratios.size(); ++start) {
      if (IsCaught(ratios, start, percent, bounds)) ++caught;
    }
    if (100 * caught >= 95 * ratios.size()) return percent;
  }
  return {};
}

}  // namespace assay
