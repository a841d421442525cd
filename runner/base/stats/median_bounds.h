// Bounds on a median that stay valid however often they are looked at, and whatever the noise.
//
// Each independent observation falls below the true median with chance one half. So the k-th
// smallest of n lies above that median only if a fair coin showed fewer than k heads in n tosses.
// For each n, k is the largest rank that keeps the chance of this ever having happened within the
// allowance, which is computed exactly. Half of the allowance goes to the first n that can use it,
// and the rest is spread over all later ones.
//
// Timing noise is neither normal nor steady, and one wild process would stretch a t interval for
// good. Here it costs a few more observations. Only where each observation costs seconds is
// Student's interval used after all, because it needs no more than three.
#ifndef ASSAY_RUNNER_BASE_STATS_MEDIAN_BOUNDS_H_
#define ASSAY_RUNNER_BASE_STATS_MEDIAN_BOUNDS_H_

#include <cstddef>
#include <optional>
#include <vector>

namespace assay {

struct Interval {
  double low;
  double high;
};

class MedianBounds {
 public:
  static constexpr size_t kMostObservations = 400;

  // `chance` is that of the lower bound ever being wrong, and equally of the upper one.
  explicit MedianBounds(double chance);
  // Student's interval for the logarithms. Its `chance` holds for one look, and for noise that is
  // bell-shaped.
  static MedianBounds FromFew(double chance);

  // The number of observations that give the first bounds.
  size_t least() const { return least_; }
  // Takes at most kMostObservations.
  std::optional<Interval> Of(std::vector<double> observations) const;

 private:
  MedianBounds() = default;

  size_t least_ = 3;
  double students_chance_ = 0;  // Zero for order statistics.
  std::vector<size_t> ranks_;   // By the number of observations.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_STATS_MEDIAN_BOUNDS_H_
