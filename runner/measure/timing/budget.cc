#include "runner/measure/timing/budget.h"

#include <algorithm>

namespace assay {
namespace {

constexpr double kWishSeconds = 4;

}  // namespace

Need NeedToSettle(const std::vector<double>& observations, Band band, const Bounds& bounds) {
  if (observations.empty()) return Need::kFirst;
  if (observations.size() >= MedianBounds::kMostObservations ||
      Read(observations, band, bounds).settled)
    return Need::kNothing;
  return observations.size() < bounds.run.least() ? Need::kLeast : Need::kMore;
}

bool Budget::Allows(Need need) const {
  if (need == Need::kNothing || need == Need::kFirst) return need == Need::kFirst;
  if (given_ > 0) return Elapsed() < given_;
  if (need == Need::kWish) return Elapsed() < kWishSeconds;
  return need == Need::kLeast || Elapsed() < least_took_ + std::max(2 * least_took_, least_extra_);
}

void Budget::Served(Need need) {
  if (need >= Need::kLeast) least_took_ = Elapsed();
}

double Budget::Elapsed() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace assay
