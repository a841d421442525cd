// What the simulator's f16 and bf16 types share. Each operation rounds its result to the type.
#ifndef ASSAY_INTERNAL_SIM_HALF_H_
#define ASSAY_INTERNAL_SIM_HALF_H_

#include <type_traits>

#include "assay/half.h"
#include "assay/sim/cuda_runtime.h"

// NOLINTBEGIN: CUDA's own names and conversions.
namespace assay::sim {

// `Raw` is the struct in which CUDA shows the bits.
template <class T, class Format, class Raw>
struct Narrow {
  Narrow() = default;
  template <class Number,
            std::enable_if_t<std::is_arithmetic_v<Number> || std::is_enum_v<Number>, int> = 0>
  ASSAY_SIM_INLINE Narrow(Number number) : bits(Format::Narrow(static_cast<float>(number))) {}
  template <class Other, class OtherFormat, class OtherRaw>
  explicit Narrow(Narrow<Other, OtherFormat, OtherRaw> other) : Narrow(static_cast<float>(other)) {}
  constexpr Narrow(Raw raw) : bits(raw.x) {}

  ASSAY_SIM_INLINE operator float() const { return Format::Widen(bits); }
  ASSAY_SIM_INLINE operator float() const volatile { return Format::Widen(bits); }
  template <class Wanted, std::enable_if_t<std::is_same_v<Wanted, Raw>, int> = 0>
  operator Wanted() const {
    return {bits};
  }

  // Rounds up for a positive `direction`, down for a negative one, and else towards zero.
  static T Directed(float exact, int direction) {
    T nearest = exact;
    const bool up = direction == 0 ? exact < 0 : direction > 0;
    if (up ? float(nearest) < exact : float(nearest) > exact)
      nearest.bits += up == (exact > 0) ? 1 : -1;
    return nearest;
  }

  uint16_t bits;
};

}  // namespace assay::sim

// clang-format off
#define ASSAY_SIM_UNARY(T, P, scalar, pair, result)  \
  inline T scalar(T a) { return result; }            \
  inline P pair(P a) { return {scalar(a.x), scalar(a.y)}; }
#define ASSAY_SIM_BINARY(T, P, scalar, pair, result) \
  inline T scalar(T a, T b) { return result; }       \
  inline P pair(P a, P b) { return {scalar(a.x, b.x), scalar(a.y, b.y)}; }
#define ASSAY_SIM_TERNARY(T, P, scalar, pair, result) \
  inline T scalar(T a, T b, T c) { return result; }   \
  inline P pair(P a, P b, P c) { return {scalar(a.x, b.x, c.x), scalar(a.y, b.y, c.y)}; }
#define ASSAY_SIM_OPERATOR(T, P, op, scalar, pair)                    \
  ASSAY_SIM_BINARY(T, P, scalar, pair, float(a) op float(b))          \
  ASSAY_SIM_BINARY(T, P, scalar##_rn, pair##_rn, scalar(a, b))        \
  ASSAY_SIM_BINARY(T, P, scalar##_sat, pair##_sat, __saturatef(scalar(a, b))) \
  inline T operator op(T a, T b) { return scalar(a, b); }             \
  inline P operator op(P a, P b) { return pair(a, b); }               \
  ASSAY_SIM_INLINE T& operator op##=(T& a, T b) { const T r = a op b; a.bits = r.bits; return a; } \
  ASSAY_SIM_INLINE P& operator op##=(P& a, P b) { const P r = a op b; return a = r; }
#define ASSAY_SIM_COMPARISON(T, P, name, result)                                         \
  inline bool __h##name(T x, T y) { const float a = x, b = y; return result; }           \
  inline P __h##name##2(P a, P b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
  inline bool __hb##name##2(P a, P b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  inline unsigned __h##name##2_mask(P a, P b) { return 0xFFFFU * __h##name(a.x, b.x) | 0xFFFF0000U * __h##name(a.y, b.y); }
#define ASSAY_SIM_FROM_INTEGER(T, name, Integer)                       \
  inline T name##_rn(Integer x) { return x; }                          \
  inline T name##_rz(Integer x) { return T::Directed(assay::sim::Directed(x, 0), 0); }   \
  inline T name##_rd(Integer x) { return T::Directed(assay::sim::Directed(x, -1), -1); } \
  inline T name##_ru(Integer x) { return T::Directed(assay::sim::Directed(x, 1), 1); }

// Declares the type T, its pair P, and all their functions. `name` is half or bfloat16. The
// members for volatile values are templates, which leaves T trivially copyable.
#define ASSAY_SIM_HALF_TYPE(T, P, name, Format)                                            \
  struct T##_raw { unsigned short x; };                                                    \
  struct alignas(4) P##_raw { unsigned short x, y; };                                      \
  struct T : assay::sim::Narrow<T, Format, T##_raw> {                                      \
    using Narrow::Narrow;                                                                  \
    T() = default;                                                                         \
    template <class = void>                                                                \
    ASSAY_SIM_INLINE T(const volatile T& other) : Narrow(T##_raw{other.bits}) {}           \
    template <class = void>                                                                \
    ASSAY_SIM_INLINE void operator=(T other) volatile { bits = other.bits; }               \
  };                                                                                       \
  struct alignas(4) P {                                                                    \
    P() = default;                                                                         \
    constexpr P(T low, T high) : x(low), y(high) {}                                        \
    constexpr P(P##_raw raw) : x(T##_raw{raw.x}), y(T##_raw{raw.y}) {}                     \
    operator P##_raw() const { return {x.bits, y.bits}; }                                  \
    T x, y;                                                                                \
  };                                                                                       \
  ASSAY_SIM_OPERATOR(T, P, +, __hadd, __hadd2)                                             \
  ASSAY_SIM_OPERATOR(T, P, -, __hsub, __hsub2)                                             \
  ASSAY_SIM_OPERATOR(T, P, *, __hmul, __hmul2)                                             \
  ASSAY_SIM_OPERATOR(T, P, /, __hdiv, __h2div)                                             \
  ASSAY_SIM_TERNARY(T, P, __hfma, __hfma2, fmaf(a, b, c))                                  \
  ASSAY_SIM_TERNARY(T, P, __hfma_sat, __hfma2_sat, __saturatef(__hfma(a, b, c)))           \
  ASSAY_SIM_TERNARY(T, P, __hfma_relu, __hfma2_relu, fmaf(a, b, c) < 0 ? 0 : fmaf(a, b, c)) \
  ASSAY_SIM_BINARY(T, P, __hmax, __hmax2, fmaxf(a, b))                                     \
  ASSAY_SIM_BINARY(T, P, __hmin, __hmin2, fminf(a, b))                                     \
  ASSAY_SIM_BINARY(T, P, __hmax_nan, __hmax2_nan, __builtin_isunordered(float(a), float(b)) ? NAN : fmaxf(a, b)) \
  ASSAY_SIM_BINARY(T, P, __hmin_nan, __hmin2_nan, __builtin_isunordered(float(a), float(b)) ? NAN : fminf(a, b)) \
  ASSAY_SIM_UNARY(T, P, __hneg, __hneg2, -float(a))                                        \
  ASSAY_SIM_UNARY(T, P, __habs, __habs2, fabsf(a))                                         \
  ASSAY_SIM_UNARY(T, P, hexp, h2exp, expf(a))                                              \
  ASSAY_SIM_UNARY(T, P, hexp2, h2exp2, exp2f(a))                                           \
  ASSAY_SIM_UNARY(T, P, hexp10, h2exp10, exp10f(a))                                        \
  ASSAY_SIM_UNARY(T, P, hlog, h2log, logf(a))                                              \
  ASSAY_SIM_UNARY(T, P, hlog2, h2log2, log2f(a))                                           \
  ASSAY_SIM_UNARY(T, P, hlog10, h2log10, log10f(a))                                        \
  ASSAY_SIM_UNARY(T, P, hsqrt, h2sqrt, sqrtf(a))                                           \
  ASSAY_SIM_UNARY(T, P, hrsqrt, h2rsqrt, rsqrtf(a))                                        \
  ASSAY_SIM_UNARY(T, P, hrcp, h2rcp, 1 / float(a))                                         \
  ASSAY_SIM_UNARY(T, P, hsin, h2sin, sinf(a))                                              \
  ASSAY_SIM_UNARY(T, P, hcos, h2cos, cosf(a))                                              \
  ASSAY_SIM_UNARY(T, P, htanh, h2tanh, tanhf(a))                                           \
  ASSAY_SIM_UNARY(T, P, htanh_approx, h2tanh_approx, tanhf(a))                             \
  ASSAY_SIM_UNARY(T, P, hceil, h2ceil, ceilf(a))                                           \
  ASSAY_SIM_UNARY(T, P, hfloor, h2floor, floorf(a))                                        \
  ASSAY_SIM_UNARY(T, P, hrint, h2rint, nearbyintf(a))                                      \
  ASSAY_SIM_UNARY(T, P, htrunc, h2trunc, truncf(a))                                        \
  ASSAY_SIM_COMPARISON(T, P, eq, a == b)                                                   \
  ASSAY_SIM_COMPARISON(T, P, ne, a < b || a > b)                                           \
  ASSAY_SIM_COMPARISON(T, P, lt, a < b)                                                    \
  ASSAY_SIM_COMPARISON(T, P, le, a <= b)                                                   \
  ASSAY_SIM_COMPARISON(T, P, gt, a > b)                                                    \
  ASSAY_SIM_COMPARISON(T, P, ge, a >= b)                                                   \
  ASSAY_SIM_COMPARISON(T, P, equ, !(a < b || a > b))                                       \
  ASSAY_SIM_COMPARISON(T, P, neu, a != b)                                                  \
  ASSAY_SIM_COMPARISON(T, P, ltu, !(a >= b))                                               \
  ASSAY_SIM_COMPARISON(T, P, leu, !(a > b))                                                \
  ASSAY_SIM_COMPARISON(T, P, gtu, !(a <= b))                                               \
  ASSAY_SIM_COMPARISON(T, P, geu, !(a < b))                                                \
  inline T operator-(T a) { return __hneg(a); }                                            \
  inline P operator-(P a) { return __hneg2(a); }                                           \
  inline bool operator==(P a, P b) { return __hbeq2(a, b); }                               \
  inline bool operator!=(P a, P b) { return __hbneu2(a, b); }                              \
  inline bool operator<(P a, P b) { return __hblt2(a, b); }                                \
  inline bool operator>(P a, P b) { return __hbgt2(a, b); }                                \
  inline bool operator<=(P a, P b) { return __hble2(a, b); }                               \
  inline bool operator>=(P a, P b) { return __hbge2(a, b); }                               \
  inline bool __hisnan(T a) { return __hneu(a, a); }                                       \
  inline P __hisnan2(P a) { return __hneu2(a, a); }                                        \
  inline int __hisinf(T a) { return (float(a) == INFINITY) - (float(a) == -INFINITY); }    \
  inline float __##name##2float(T x) { return x; }                                         \
  inline T __float2##name(float x) { return x; }                                           \
  inline T __double2##name(double x) { return x; }                                         \
  inline T __float2##name##_rn(float x) { return x; }                                      \
  inline T __float2##name##_rz(float x) { return T::Directed(x, 0); }                      \
  inline T __float2##name##_rd(float x) { return T::Directed(x, -1); }                     \
  inline T __float2##name##_ru(float x) { return T::Directed(x, 1); }                      \
  ASSAY_SIM_FROM_INTEGER(T, __int2##name, int)                                             \
  ASSAY_SIM_FROM_INTEGER(T, __uint2##name, unsigned)                                       \
  ASSAY_SIM_FROM_INTEGER(T, __short2##name, short)                                         \
  ASSAY_SIM_FROM_INTEGER(T, __ushort2##name, unsigned short)                               \
  ASSAY_SIM_FROM_INTEGER(T, __ll2##name, long long)                                        \
  ASSAY_SIM_TO_INTEGER(__##name##2int, T, int)                                             \
  ASSAY_SIM_TO_INTEGER(__##name##2uint, T, unsigned)                                       \
  ASSAY_SIM_TO_INTEGER(__##name##2short, T, short)                                         \
  ASSAY_SIM_TO_INTEGER(__##name##2ushort, T, unsigned short)                               \
  ASSAY_SIM_TO_INTEGER(__##name##2ll, T, long long)                                        \
  inline unsigned short __##name##_as_ushort(T x) { return x.bits; }                       \
  inline short __##name##_as_short(T x) { return short(x.bits); }                          \
  inline T __ushort_as_##name(unsigned short bits) { return T##_raw{bits}; }               \
  inline T __short_as_##name(short bits) { return __ushort_as_##name(bits); }              \
  inline float2 __##name##22float2(P pair) { return {pair.x, pair.y}; }                    \
  inline P __float22##name##2_rn(float2 pair) { return {pair.x, pair.y}; }                 \
  inline P __floats2##name##2_rn(float x, float y) { return {x, y}; }                      \
  inline P __float2##name##2_rn(float x) { return {x, x}; }                                \
  inline P __##name##2##name##2(T x) { return {x, x}; }                                    \
  inline P __halves2##name##2(T x, T y) { return {x, y}; }                                 \
  inline P make_##name##2(T x, T y) { return {x, y}; }                                     \
  inline T __low2##name(P pair) { return pair.x; }                                         \
  inline T __high2##name(P pair) { return pair.y; }                                        \
  inline P __low2##name##2(P pair) { return {pair.x, pair.x}; }                            \
  inline P __high2##name##2(P pair) { return {pair.y, pair.y}; }                           \
  inline P __lows2##name##2(P a, P b) { return {a.x, b.x}; }                               \
  inline P __highs2##name##2(P a, P b) { return {a.y, b.y}; }                              \
  inline P __lowhigh2highlow(P pair) { return {pair.y, pair.x}; }                          \
  inline float __low2float(P pair) { return pair.x; }                                      \
  inline float __high2float(P pair) { return pair.y; }
// clang-format on
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_HALF_H_
