#include "runner/measure/timing/sampling.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "runner/base/stats/median.h"
#include "runner/base/stopwatch.h"

namespace assay {
namespace {

// Comparisons that decide no verdict get more pairs only this early in the run.
constexpr double kWishSeconds = 4;

class BudgetClock {
 public:
  explicit BudgetClock(TimeBudget budget) : budget_(budget) {}

  bool Allows(Need need) const {
    if (need == Need::kNothing || need >= Need::kGross) return need != Need::kNothing;
    if (budget_.given_seconds == 0 && need == Need::kLeast) return true;
    return SecondsLeft(need) > 0;
  }

  // For a comparison with this need, as things stand.
  double SecondsLeft(Need need) const {
    const double now = watch_.Seconds();
    if (budget_.given_seconds > 0) return budget_.given_seconds - now;
    if (need == Need::kWish) return kWishSeconds - now;
    return least_took_ + std::max(2 * least_took_, budget_.least_extra_seconds) - now;
  }

  void Served(Need need) {
    if (need >= Need::kLeast) least_took_ = watch_.Seconds();
  }

 private:
  TimeBudget budget_;
  Stopwatch watch_;
  double least_took_ = 0;
};

auto KeysOf(const TimeComparison* comparison) {
  const std::shared_ptr<Subject>& other = comparison->other.subject;
  return std::tuple(comparison->with_baseline, comparison->mine.subject->key(),
                    other != nullptr ? other->key() : WorkerKey());
}

}  // namespace

bool LooksGross(const std::vector<double>& observations, double allowed, const Bounds& bounds) {
  // Noise seldom moves even a single pair this far, so few tests overrun the budget for nothing.
  constexpr double kGrossFactor = 1.4;
  return observations.size() < 3 * bounds.run.least() &&
         Median(observations) > kGrossFactor * allowed;
}

Need NeedToSettle(const std::vector<double>& observations, Band band, const Bounds& bounds) {
  if (observations.empty()) return Need::kFirst;
  if (observations.size() >= MedianBounds::kMostObservations ||
      Read(observations, band, bounds).settled)
    return Need::kNothing;
  if (LooksGross(observations, band.pass_below, bounds)) return Need::kGross;
  return observations.size() < bounds.run.least() ? Need::kLeast : Need::kMore;
}

void SampleAll(std::vector<TimeComparison*> comparisons, TimingContext& context, TimeBudget budget,
               Progress& progress, const std::function<void(const TimeComparison&)>& finished) {
  std::ranges::stable_sort(comparisons, {}, KeysOf);
  BudgetClock clock(budget);
  for (size_t pass = 1; !comparisons.empty(); ++pass) {
    std::vector<TimeComparison*> served;
    std::optional<Pair> pair;
    for (TimeComparison* comparison : comparisons) {
      const Need need = comparison->mine.able() ? comparison->need(*comparison) : Need::kNothing;
      if (!clock.Allows(need)) {
        finished(*comparison);
        continue;
      }
      if (served.empty() || KeysOf(served.back()) != KeysOf(comparison)) pair.emplace(context);
      pair->Sample(*comparison, comparison->extras ? comparison->extras() : Extras());
      clock.Served(need);
      progress.Sampled(pass, std::max(clock.SecondsLeft(need), 0.0));
      served.push_back(comparison);
    }
    comparisons = std::move(served);
  }
}

}  // namespace assay
