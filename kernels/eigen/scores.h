// The steps between attention's two products, for one query.
#ifndef ASSAY_KERNELS_EIGEN_SCORES_H_
#define ASSAY_KERNELS_EIGEN_SCORES_H_

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/eigen/backend.h"

namespace assay::eigen {

inline constexpr float kMasked = -std::numeric_limits<float>::infinity();

template <class Op>
void ScaleAndCap(const Op& op, int64_t depth, ArrayOf<float> scores) {
  scores *= op.Scale(depth);
  if (op.softcap != 0) scores = op.softcap * (scores / op.softcap).tanh();
}

// Hides the keys that a query at `position` does not see.
template <class Op>
void Mask(const Op& op, int64_t position, ArrayOf<float> scores) {
  const int64_t keys = scores.size();
  const int64_t right = op.causal ? 0 : op.window_right;
  if (right >= 0)
    scores.tail(std::clamp<int64_t>(keys - 1 - position - right, 0, keys)).setConstant(kMasked);
  if (op.window_left >= 0)
    scores.head(std::clamp<int64_t>(position - op.window_left, 0, keys)).setConstant(kMasked);
}

// Eigen's exp ends in subnormals where it should give zero, and they would slow the product.
inline void Exponentiate(ArrayOf<float> scores, float less) {
  scores -= less;
  const float cutoff = std::log(0x1p-110F);
  scores = scores.max(cutoff).exp() * (scores >= cutoff).cast<float>();
}

// Turns scores into weights, and returns their log-sum-exp.
inline float Normalise(ArrayOf<float> scores, float sink) {
  const float max =
      scores.size() > 0 ? std::max(scores.maxCoeff<Eigen::PropagateNaN>(), sink) : sink;
  if (max == kMasked) {
    scores.setZero();
    return kMasked;
  }
  Exponentiate(scores, max);
  const float sum = scores.sum() + std::exp(sink - max);
  scores /= sum;
  return max + std::log(sum);
}

inline float LseUnit(bool base2) { return base2 ? std::numbers::log2e_v<float> : 1; }

}  // namespace assay::eigen

#endif  // ASSAY_KERNELS_EIGEN_SCORES_H_
