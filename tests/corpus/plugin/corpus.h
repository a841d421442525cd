// What the corpus's kernels share. A kernel named `right.…` must pass, and one named `wrong.…` must
// not. Each is an ordinary kernel with one choice changed.
#ifndef ASSAY_TESTS_CORPUS_PLUGIN_CORPUS_H_
#define ASSAY_TESTS_CORPUS_PLUGIN_CORPUS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "assay/plugin.h"

namespace assay::test {

// Ways to add up `count` terms.
enum class Order { kForward, kBackward, kPairwise, kLanes, kKahan, kDouble, kHalf };

template <class Term>
float Sum(Order order, int64_t count, const Term& term, int64_t first = 0) {
  float sum = 0;
  if (order == Order::kPairwise && count > 4) {
    return Sum(order, count / 2, term, first) +
           Sum(order, count - count / 2, term, first + count / 2);
  }
  if (order == Order::kLanes) {
    float lanes[16] = {};
    for (int64_t i = 0; i < count; ++i) lanes[i % 16] += term(i);
    for (const float lane : lanes) sum += lane;
  } else if (order == Order::kKahan) {
    float lost = 0;
    for (int64_t i = 0; i < count; ++i) {
      const float next = term(i) - lost;
      lost = (sum + next - sum) - next;
      sum += next;
    }
  } else if (order == Order::kDouble) {
    double wide = 0;
    for (int64_t i = 0; i < count; ++i) wide += term(i);
    sum = static_cast<float>(wide);
  } else if (order == Order::kHalf) {
    for (int64_t i = 0; i < count; ++i) sum = f16(sum + term(i));
  } else if (order == Order::kBackward) {
    for (int64_t i = count; i-- > 0;) sum += term(i);
  } else {
    for (int64_t i = first; i < first + count; ++i) sum += term(i);
  }
  return sum;
}

// Drops the low `bits` bits of the significand. g++ 12.2 miscompiles the obvious mask for 16.
inline float Chop(float value, int bits) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::trunc(std::ldexp(fraction, 24 - bits)), exponent + bits - 24);
}

inline float RoundToTf32(float value) {
  return internal::BitCast<float>((internal::BitCast<uint32_t>(value) + 0x1000) & ~0x1FFFU);
}

void AddNorms(Registry& registry);
void AddSoftmaxes(Registry& registry);
void AddActivations(Registry& registry);
void AddProducts(Registry& registry);
void AddWindows(Registry& registry);
void AddAttention(Registry& registry);
void AddHabits(Registry& registry);
void AddQuantized(Registry& registry);
void AddLosses(Registry& registry);
void AddChoices(Registry& registry);

}  // namespace assay::test

#endif  // ASSAY_TESTS_CORPUS_PLUGIN_CORPUS_H_
