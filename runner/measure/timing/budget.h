// Shares one span of time among all the comparisons of a run.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_BUDGET_H_
#define ASSAY_RUNNER_MEASURE_TIMING_BUDGET_H_

#include <chrono>
#include <cstddef>

#include "runner/base/stats/decision.h"

namespace assay {

// How badly a comparison needs another observation.
enum class Need {
  kNothing,
  kWish,   // It decides no verdict.
  kMore,   // It is undecided.
  kLeast,  // It has too few for any verdict.
  kFirst,
};

// For a comparison that decides a verdict.
Need NeedToSettle(const std::vector<double>& observations, Band band, const Bounds& bounds);

class Budget {
 public:
  // Starts the clock. When `given_seconds` is zero, every comparison gets its least, and the
  // undecided ones then share twice the time that this took, or `least_extra_seconds` if that is
  // more.
  Budget(double given_seconds, double least_extra_seconds)
      : given_(given_seconds), least_extra_(least_extra_seconds) {}

  bool Allows(Need need) const;
  // Call it after each observation.
  void Served(Need need);

 private:
  double Elapsed() const;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double given_;
  double least_extra_;
  double least_took_ = 0;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_BUDGET_H_
