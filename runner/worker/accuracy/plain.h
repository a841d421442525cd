// The comparator's fast path, which passes most elements a vector at a time.
//
// An element is plain if it is finite, of an ordinary size and clearly within its limit. Nearly all
// are. Floats are precise enough to show that, and to sum the statistics of such elements. Every
// other element is left for compare.cc to judge in doubles.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PLAIN_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PLAIN_H_

#include <array>
#include <cstdint>
#include <span>

#include "runner/worker/accuracy/limits.h"

namespace assay {

// A case is weak unless its limits would reject a result that is off by this fraction.
inline constexpr double kPerturbation = 0.1;

// Maxima and sums over some elements. The fields after `margin` are used only for benign inputs.
struct ErrorSums {
  void Add(const ErrorSums& other);

  double max_abs_error = 0;
  double max_size = 0;
  double margin = 0;  // Positive if some element would be wrong when off by kPerturbation.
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
  float most_ratio;       // An element with a larger ratio of error to limit is not plain.
  float most_deviations;  // Nor is one, on benign inputs, that is off by more allowed deviations.
  float scale;            // The factor by which the user's tolerance entry widens limits.
};

struct PlainChunk {
  static constexpr int64_t kSize = 256;

  // Fills in the fields below `got` for the `count` elements from `first`, whose values the caller
  // has put in `got`.
  void Find(const PlainRules& rules, const Answer& answer, int64_t first, int64_t count);

  alignas(64) std::array<double, kSize> got;
  // Error over limit, or negative if the element is not plain.
  alignas(64) std::array<float, kSize> ratio;
  alignas(64) std::array<float, kSize> squares;  // (error / allowed deviation)², for benign inputs.
  bool all_plain;
  double largest_ratio;
  ErrorSums sums;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PLAIN_H_
