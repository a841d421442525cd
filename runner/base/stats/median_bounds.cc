#include "runner/base/stats/median_bounds.h"

#include <algorithm>
#include <cmath>

#include "runner/base/stats/median.h"
#include "runner/base/stats/student.h"

namespace assay {
namespace {

// It always holds the median, which is what a result reports.
std::optional<Interval> StudentInterval(const std::vector<double>& observations, double chance) {
  if (std::ranges::min(observations) <= 0) return {};
  const auto count = static_cast<double>(observations.size());
  double mean = 0;
  for (const double each : observations) mean += std::log(each) / count;
  double variance = 0;
  for (const double each : observations)
    variance += std::pow(std::log(each) - mean, 2) / (count - 1);
  const double margin = StudentQuantile(count - 1, chance) * std::sqrt(variance / count);
  const double median = Median(observations);
  return Interval{std::min(std::exp(mean - margin), median),
                  std::max(std::exp(mean + margin), median)};
}

}  // namespace

MedianBounds::MedianBounds(double chance)
    : least_(static_cast<size_t>(std::ceil(-std::log2(chance / 2)))),
      ranks_(kMostObservations + 1) {
  // The chance of each number of heads, among the sequences on which the bound has not been wrong.
  std::vector<double> heads = {1};
  double spent = 0;
  size_t rank = 0;
  for (size_t n = 1; n <= kMostObservations; ++n) {
    heads.push_back(0);
    for (size_t k = n; k > 0; --k) heads[k] = (heads[k] + heads[k - 1]) / 2;
    heads[0] /= 2;
    if (n < least_) continue;
    const double allowed = chance * (1 - static_cast<double>(least_) / static_cast<double>(2 * n));
    while (2 * rank + 2 <= n && spent + heads[rank] <= allowed) {
      spent += heads[rank];
      heads[rank++] = 0;
    }
    ranks_[n] = rank;
  }
}

MedianBounds MedianBounds::FromFew(double chance) {
  MedianBounds bounds;
  bounds.students_chance_ = chance;
  return bounds;
}

std::optional<Interval> MedianBounds::Of(std::vector<double> observations) const {
  if (observations.size() < least_) return {};
  if (students_chance_ > 0) return StudentInterval(observations, students_chance_);
  const size_t rank = ranks_.at(observations.size());
  if (rank == 0) return {};
  std::ranges::sort(observations);
  return Interval{observations[rank - 1], observations[observations.size() - rank]};
}

}  // namespace assay
