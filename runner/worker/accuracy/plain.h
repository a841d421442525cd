// The comparator's fast path. Nearly all elements are plain: finite, of an ordinary size, clearly
// within their limit and in need of no excuse. Floats are precise enough to show that, and to sum
// their statistics. Every other element is left to be judged in doubles.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PLAIN_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PLAIN_H_

#include <array>
#include <cstdint>
#include <span>

#include "runner/worker/accuracy/limits.h"

namespace assay {

// A case must reject a result that is off by this fraction.
inline constexpr double kPerturbation = 0.1;

// Over some elements. Those after `margin` are for benign inputs alone.
struct ErrorSums {
  void Add(const ErrorSums& other);

  double max_abs_error = 0;
  double max_size = 0;
  double margin = 0;  // Positive if a perturbed result would be rejected.
  double error_energy = 0;
  double signal_energy = 0;
  // These are in units of each element's allowed deviation.
  double scaled_signal_energy = 0;
  double bias = 0;
  double allowed_bias = 0;
};

struct PlainRules {
  LimitFormula<float> formula;
  bool benign;
  float most_ratio;  // Of a plain element's error to its limit.
  float scale;       // Of a tolerance entry.
};

struct PlainChunk {
  static constexpr int64_t kSize = 256;

  // Looks at the elements from `first`, whose `count` values are in `got`.
  void Find(const PlainRules& rules, const Answer& answer, int64_t first, int64_t count);

  alignas(64) std::array<double, kSize> got;
  alignas(64) std::array<float, kSize> ratio;    // Negative if the element is not plain.
  alignas(64) std::array<float, kSize> squares;  // Of errors over deviations, if benign and plain.
  bool all_plain;
  double largest_ratio;
  ErrorSums sums;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PLAIN_H_
