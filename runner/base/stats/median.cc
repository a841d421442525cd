#include "runner/base/stats/median.h"

#include <algorithm>
#include <cmath>

namespace assay {

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double Scatter(std::vector<double> values) {
  constexpr double kDeviationsPerMedianDeviation = 1.4826;
  for (double& value : values) value = std::log(value);
  const double centre = Median(values);
  for (double& value : values) value = std::abs(value - centre);
  return kDeviationsPerMedianDeviation * Median(std::move(values));
}

}  // namespace assay
