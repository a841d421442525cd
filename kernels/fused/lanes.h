// One vector register of floats, in the vector extensions that GCC and Clang share.
#ifndef ASSAY_KERNELS_FUSED_LANES_H_
#define ASSAY_KERNELS_FUSED_LANES_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <type_traits>

#include "assay/half.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

namespace assay::fused {

#ifdef __AVX__
inline constexpr int kLanes = 8;
#else
inline constexpr int kLanes = 4;
#endif
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

using Lanes [[gnu::vector_size(4 * kLanes)]] = float;
using Words [[gnu::vector_size(4 * kLanes)]] = uint32_t;
using HalfWords [[gnu::vector_size(2 * kLanes)]] = uint16_t;

inline Lanes Splat(float value) { return value - Lanes{}; }
// Passes over a NaN in `next`.
inline Lanes Max(Lanes best, Lanes next) { return next > best ? next : best; }

inline float Sum(Lanes lanes) {
  float sum = lanes[0];
  for (int i = 1; i < kLanes; ++i) sum += lanes[i];
  return sum;
}
inline float Max(Lanes lanes) {
  float max = lanes[0];
  for (int i = 1; i < kLanes; ++i) max = std::max(max, lanes[i]);
  return max;
}

// Good to two units. Zero below e^-87, and never above e^88.
inline Lanes Exp(Lanes x) {
  constexpr float kRounder = 0x1.8p23F + 127;  // Leaves the biased exponent in the low bits.
  constexpr float kLogHigh = 0x1.62ep-1F;      // Short enough for its multiples to be exact.
  constexpr auto kLogLow = static_cast<float>(std::numbers::ln2 - kLogHigh);
  const auto vanishes = x < -87.0F;
  x = vanishes ? Lanes{} : (x > 88.0F ? Splat(88) : x);
  const Lanes shifted = x * std::numbers::log2e_v<float> + kRounder;
  const Lanes power = shifted - kRounder;
  const Lanes r = x - power * kLogHigh - power * kLogLow;
  const Lanes high = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
  const Lanes series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * high)));
  return vanishes ? Lanes{} : series * std::bit_cast<Lanes>(std::bit_cast<Words>(shifted) << 23);
}

// Loads and stores need no alignment.
template <class T>
Lanes Load(const T* from) {
  Lanes lanes = {};
  if constexpr (std::is_same_v<T, float>) {
    std::memcpy(&lanes, from, sizeof lanes);
  } else if constexpr (std::is_same_v<T, bf16>) {
    Words words = {};
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) words[i] = from[i].bits;
    lanes = std::bit_cast<Lanes>(words << 16);
  } else {
#ifdef __F16C__
    lanes = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#else
    for (int i = 0; i < kLanes; ++i) lanes[i] = from[i];
#endif
  }
  return lanes;
}

template <class T>
void Store(Lanes lanes, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    std::memcpy(to, &lanes, sizeof lanes);
  } else if constexpr (std::is_same_v<T, bf16>) {
    const auto words = std::bit_cast<Words>(lanes);
    const Words rounded =
        lanes <= kInfinity ? words + 0x7FFF + (words >> 16 & 1) : words | 0x400000;
    const auto halves = __builtin_convertvector(rounded >> 16, HalfWords);
    std::memcpy(static_cast<void*>(to), &halves, sizeof halves);
  } else {
#ifdef __F16C__
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm256_cvtps_ph(lanes, _MM_FROUND_TO_NEAREST_INT));
#else
    for (int i = 0; i < kLanes; ++i) to[i] = lanes[i];
#endif
  }
}

// A whole register's worth of a row, from element `at` on.
struct Whole {
  template <class T>
  Lanes Load(const T* row, float /*filler*/ = 0) const {
    return fused::Load(row + at);
  }
  template <class T>
  void Store(Lanes lanes, T* row) const {
    fused::Store(lanes, row + at);
  }
  int64_t at;
};

// The `count` elements that are left at a row's end. The other lanes hold `filler`.
struct Rest {
  template <class T>
  Lanes Load(const T* row, float filler = 0) const {
    Lanes lanes = Splat(filler);
    for (int i = 0; i < count; ++i) lanes[i] = row[at + i];
    return lanes;
  }
  template <class T>
  void Store(Lanes lanes, T* row) const {
    for (int i = 0; i < count; ++i) row[at + i] = lanes[i];
  }
  int64_t at;
  int count;
};

// Calls `body` with each Whole of a row, and then with its Rest if there is one.
template <class Body>
[[gnu::flatten]] void ForEachPart(int64_t width, Body body) {
  int64_t at = 0;
  for (; at + kLanes <= width; at += kLanes) body(Whole{at});
  if (at < width) body(Rest{at, static_cast<int>(width - at)});
}

// Folds `term(part)` over a row, in four chains so that none waits for the one before.
template <class Term, class Combine>
[[gnu::flatten]] Lanes Fold(int64_t width, Lanes start, Term term, Combine combine) {
  Lanes chains[] = {start, start, start, start};
  int64_t at = 0;
  for (; at + 4 * kLanes <= width; at += 4 * kLanes) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) chains[i] = combine(chains[i], term(Whole{at + i * kLanes}));
  }
  Lanes total = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  for (; at + kLanes <= width; at += kLanes) total = combine(total, term(Whole{at}));
  return at < width ? combine(total, term(Rest{at, static_cast<int>(width - at)})) : total;
}

template <class Term>
float SumOver(int64_t width, Term term) {
  return Sum(Fold(width, Lanes{}, term, [](Lanes a, Lanes b) { return a + b; }));
}

}  // namespace assay::fused

#endif  // ASSAY_KERNELS_FUSED_LANES_H_
