// CUDA's integer intrinsics, for the simulator.
#ifndef ASSAY_INTERNAL_SIM_INTEGERS_H_
#define ASSAY_INTERNAL_SIM_INTEGERS_H_

#include <cstdint>
#include <limits>

namespace assay::sim {

// Element `index` of the `Part`s that a word holds.
template <class Part>
constexpr int PartOf(unsigned word, unsigned index) {
  return static_cast<Part>(word >> (8 * sizeof(Part) * index));
}

template <class Part>
constexpr int Clamped(int value) {
  using Limits = std::numeric_limits<Part>;
  return value < Limits::min() ? Limits::min() : value > Limits::max() ? Limits::max() : value;
}

template <class Part, class Function>
unsigned ForEachPart(unsigned a, unsigned b, Function function) {
  constexpr unsigned kBits = 8 * sizeof(Part);
  unsigned word = 0;
  for (unsigned i = 0; i < 32 / kBits; ++i) {
    const auto part = static_cast<unsigned>(function(PartOf<Part>(a, i), PartOf<Part>(b, i)));
    word |= (part & ((1U << kBits) - 1)) << (kBits * i);
  }
  return word;
}

// The dot product of the parts of `a` with the bytes of `b`, plus `sum`.
template <class Part, class Byte>
unsigned Dot(unsigned a, unsigned b, unsigned sum) {
  for (unsigned i = 0; i < 4 / sizeof(Part); ++i)
    sum += static_cast<unsigned>(PartOf<Part>(a, i) * PartOf<Byte>(b, i));
  return sum;
}

}  // namespace assay::sim

// NOLINTBEGIN: CUDA's own names.
// clang-format off
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(unsigned(x)); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(uint64_t(x)); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int i = 0; i < 64; ++i) reversed = reversed << 1 | (x >> i & 1);
  return reversed;
}
inline unsigned __brev(unsigned x) { return unsigned(__brevll(x) >> 32); }

inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(uint64_t(a) * b >> 32); }
inline int __mulhi(int a, int b) { return int(int64_t(a) * b >> 32); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return uint64_t(__uint128_t(a) * b >> 64); }
inline long long __mul64hi(long long a, long long b) { return int64_t(__int128_t(a) * b >> 64); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
inline int __mul24(int a, int b) { return int(int64_t(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8)); }
inline int __hadd(int a, int b) { return int((int64_t(a) + b) >> 1); }
inline int __rhadd(int a, int b) { return int((int64_t(a) + b + 1) >> 1); }
inline unsigned __uhadd(unsigned a, unsigned b) { return unsigned((uint64_t(a) + b) >> 1); }
inline unsigned __urhadd(unsigned a, unsigned b) { return unsigned((uint64_t(a) + b + 1) >> 1); }
inline unsigned __usad(unsigned a, unsigned b, unsigned c) { return (a > b ? a - b : b - a) + c; }
inline unsigned __sad(int a, int b, unsigned c) { return unsigned(a > b ? int64_t(a) - b : int64_t(b) - a) + c; }
inline unsigned umin(unsigned a, unsigned b) { return a < b ? a : b; }
inline unsigned umax(unsigned a, unsigned b) { return a > b ? a : b; }

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) { return unsigned((uint64_t(high) << 32 | low) << umin(shift, 32) >> 32); }
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) { return unsigned((uint64_t(high) << 32 | low) >> umin(shift, 32)); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) { return __funnelshift_lc(low, high, shift & 31); }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) { return __funnelshift_rc(low, high, shift & 31); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned word = 0;
  for (int i = 0; i < 4; ++i)
    word |= unsigned((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return word;
}

inline int __dp4a(int a, int b, int sum) { return int(assay::sim::Dot<int8_t, int8_t>(a, b, sum)); }
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) { return assay::sim::Dot<uint8_t, uint8_t>(a, b, sum); }
inline int __dp2a_lo(int a, int b, int sum) { return int(assay::sim::Dot<int16_t, int8_t>(a, b, sum)); }
inline int __dp2a_hi(int a, int b, int sum) { return __dp2a_lo(a, b >> 16, sum); }
inline unsigned __dp2a_lo(unsigned a, unsigned b, unsigned sum) { return assay::sim::Dot<uint16_t, uint8_t>(a, b, sum); }
inline unsigned __dp2a_hi(unsigned a, unsigned b, unsigned sum) { return __dp2a_lo(a, b >> 16, sum); }

// Each of these works on four bytes, or on two halves of a word. A comparison gives all ones or 0.
#define ASSAY_SIM_PACKED(name, Type, result)                                               \
  inline unsigned name(unsigned x, unsigned y) {                                           \
    using Part = Type;                                                                     \
    return assay::sim::ForEachPart<Part>(x, y, [](int a, int b) { return result; });       \
  }
#define ASSAY_SIM_SIGNED(name, result) ASSAY_SIM_PACKED(name##4, int8_t, result) ASSAY_SIM_PACKED(name##2, int16_t, result)
#define ASSAY_SIM_UNSIGNED(name, result) ASSAY_SIM_PACKED(name##4, uint8_t, result) ASSAY_SIM_PACKED(name##2, uint16_t, result)
#define ASSAY_SIM_BOTH(name, result) ASSAY_SIM_SIGNED(name##s, result) ASSAY_SIM_UNSIGNED(name##u, result)
ASSAY_SIM_UNSIGNED(__vadd, a + b)
ASSAY_SIM_UNSIGNED(__vsub, a - b)
ASSAY_SIM_SIGNED(__vaddss, assay::sim::Clamped<Part>(a + b))
ASSAY_SIM_SIGNED(__vsubss, assay::sim::Clamped<Part>(a - b))
ASSAY_SIM_UNSIGNED(__vaddus, assay::sim::Clamped<Part>(a + b))
ASSAY_SIM_UNSIGNED(__vsubus, assay::sim::Clamped<Part>(a - b))
ASSAY_SIM_UNSIGNED(__vcmpeq, -(a == b))
ASSAY_SIM_UNSIGNED(__vcmpne, -(a != b))
ASSAY_SIM_BOTH(__vcmplt, -(a < b))
ASSAY_SIM_BOTH(__vcmple, -(a <= b))
ASSAY_SIM_BOTH(__vcmpgt, -(a > b))
ASSAY_SIM_BOTH(__vcmpge, -(a >= b))
ASSAY_SIM_BOTH(__vmin, a < b ? a : b)
ASSAY_SIM_BOTH(__vmax, a > b ? a : b)
ASSAY_SIM_BOTH(__vabsdiff, a > b ? a - b : b - a)
#undef ASSAY_SIM_PACKED
#undef ASSAY_SIM_SIGNED
#undef ASSAY_SIM_UNSIGNED
#undef ASSAY_SIM_BOTH
inline unsigned __vabs4(unsigned x) { return __vabsdiffs4(x, 0); }
inline unsigned __vabs2(unsigned x) { return __vabsdiffs2(x, 0); }
inline unsigned __vneg4(unsigned x) { return __vsub4(0, x); }
inline unsigned __vneg2(unsigned x) { return __vsub2(0, x); }
// clang-format on
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_INTEGERS_H_
