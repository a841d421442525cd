// CUDA's floating-point functions beyond <math.h>, for the simulator. The fast intrinsics are as
// exact as the host's library, and so better than a GPU's.
#ifndef ASSAY_INTERNAL_SIM_MATH_H_
#define ASSAY_INTERNAL_SIM_MATH_H_

// NOLINTBEGIN: CUDA's own names.
#include <math.h>
#include <stdlib.h>

#include <limits>
#include <type_traits>

#include "assay/half.h"
#include "assay/internal/sim_engine.h"

// The C library declares these names for itself, or may in a later version.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
#define rsqrtf assay_sim_rsqrtf
#define rsqrt assay_sim_rsqrt
#define sinpif assay_sim_sinpif
#define cospif assay_sim_cospif

namespace assay::sim {

template <class A, class B>
using Common = std::enable_if_t<(std::is_arithmetic_v<A> ||
                                 std::is_enum_v<A>)&&(std::is_arithmetic_v<B> || std::is_enum_v<B>),
                                decltype(+A() + +B())>;

// Keeps the compiler from fusing the operation that made `x` with the next one.
template <class T>
T Rounded(T x) {
  const volatile T stored = x;
  return stored;
}

// Converts a whole number as a GPU does: NaN gives zero, and the rest saturates.
template <class Integer>
Integer Saturate(double x) {
  using Limits = std::numeric_limits<Integer>;
  if (x != x) return 0;
  if (x >= static_cast<double>(Limits::max())) return Limits::max();
  return x <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<Integer>(x);
}

// Rounds `exact` to a float, up for a positive `direction`, down for a negative, else to zero.
inline float Directed(long double exact, int direction) {
  const auto nearest = static_cast<float>(exact);
  const bool up = direction == 0 ? exact < 0 : direction > 0;
  if (up ? !(nearest < exact) : !(nearest > exact)) return nearest;
  return nextafterf(nearest, up ? INFINITY : -INFINITY);
}

}  // namespace assay::sim

// As fminf and fmaxf do, these drop a NaN.
template <class A, class B, class T = assay::sim::Common<A, B>>
constexpr T min(A a, B b) {
  return static_cast<T>(b) < static_cast<T>(a) || a != a ? static_cast<T>(b) : static_cast<T>(a);
}
template <class A, class B, class T = assay::sim::Common<A, B>>
constexpr T max(A a, B b) {
  return static_cast<T>(b) > static_cast<T>(a) || a != a ? static_cast<T>(b) : static_cast<T>(a);
}
// These win over std::min and std::max, and take what converts to a float.
inline float min(float a, float b) { return min<float, float>(a, b); }
inline float max(float a, float b) { return max<float, float>(a, b); }

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return static_cast<float>(rsqrt(static_cast<double>(x))); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline float rcbrtf(float x) { return static_cast<float>(1 / cbrt(static_cast<double>(x))); }
inline float sinpif(float x) { return static_cast<float>(sin(M_PI * remainder(x, 2.0))); }
inline float cospif(float x) { return static_cast<float>(cos(M_PI * remainder(x, 2.0))); }
inline void sincospif(float x, float* sine, float* cosine) {
  *sine = sinpif(x);
  *cosine = cospif(x);
}
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float normcdff(float x) { return static_cast<float>(normcdf(x)); }
inline float fdividef(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return x > 0 ? min(x, 1.0F) : 0; }

inline float __fadd_rn(float a, float b) { return assay::sim::Rounded(a) + assay::sim::Rounded(b); }
inline float __fsub_rn(float a, float b) { return __fadd_rn(a, -b); }
inline float __fmul_rn(float a, float b) { return assay::sim::Rounded(a * b); }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline double __dadd_rn(double a, double b) {
  return assay::sim::Rounded(a) + assay::sim::Rounded(b);
}
inline double __dsub_rn(double a, double b) { return __dadd_rn(a, -b); }
inline double __dmul_rn(double a, double b) { return assay::sim::Rounded(a * b); }
inline double __ddiv_rn(double a, double b) { return a / b; }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline double __drcp_rn(double x) { return 1 / x; }
inline double __dsqrt_rn(double x) { return sqrt(x); }

// clang-format off
#define ASSAY_SIM_DIRECTED(mode, direction)                                                         \
  inline float __fadd_##mode(float a, float b) { return assay::sim::Directed(a + 1.0L * b, direction); } \
  inline float __fsub_##mode(float a, float b) { return __fadd_##mode(a, -b); }                     \
  inline float __fmul_##mode(float a, float b) { return assay::sim::Directed(1.0L * a * b, direction); } \
  inline float __fdiv_##mode(float a, float b) { return assay::sim::Directed(1.0L * a / b, direction); } \
  inline float __frcp_##mode(float x) { return __fdiv_##mode(1, x); }                               \
  inline float __fsqrt_##mode(float x) { return assay::sim::Directed(sqrtl(x), direction); }        \
  inline float __fmaf_##mode(float a, float b, float c) { return assay::sim::Directed(1.0L * a * b + c, direction); } \
  inline float __int2float_##mode(int x) { return assay::sim::Directed(x, direction); }             \
  inline float __uint2float_##mode(unsigned x) { return assay::sim::Directed(x, direction); }       \
  inline float __double2float_##mode(double x) { return assay::sim::Directed(x, direction); }
ASSAY_SIM_DIRECTED(rz, 0)
ASSAY_SIM_DIRECTED(rd, -1)
ASSAY_SIM_DIRECTED(ru, 1)
#undef ASSAY_SIM_DIRECTED

#define ASSAY_SIM_TO_INTEGER(name, From, To)                                              \
  inline To name##_rn(From x) { return assay::sim::Saturate<To>(nearbyint(double(x))); }  \
  inline To name##_rz(From x) { return assay::sim::Saturate<To>(double(x)); }             \
  inline To name##_rd(From x) { return assay::sim::Saturate<To>(floor(double(x))); }      \
  inline To name##_ru(From x) { return assay::sim::Saturate<To>(ceil(double(x))); }
ASSAY_SIM_TO_INTEGER(__float2int, float, int)
ASSAY_SIM_TO_INTEGER(__float2uint, float, unsigned)
ASSAY_SIM_TO_INTEGER(__float2ll, float, long long)
ASSAY_SIM_TO_INTEGER(__float2ull, float, unsigned long long)
ASSAY_SIM_TO_INTEGER(__double2int, double, int)
ASSAY_SIM_TO_INTEGER(__double2ll, double, long long)

inline float __int2float_rn(int x) { return static_cast<float>(x); }
inline float __uint2float_rn(unsigned x) { return static_cast<float>(x); }
inline float __ll2float_rn(long long x) { return static_cast<float>(x); }
inline float __ull2float_rn(unsigned long long x) { return static_cast<float>(x); }
inline float __double2float_rn(double x) { return static_cast<float>(x); }
inline double __int2double_rn(int x) { return x; }
inline int __float_as_int(float x) { return assay::internal::BitCast<int>(x); }
inline unsigned __float_as_uint(float x) { return assay::internal::BitCast<unsigned>(x); }
inline float __int_as_float(int x) { return assay::internal::BitCast<float>(x); }
inline float __uint_as_float(unsigned x) { return assay::internal::BitCast<float>(x); }
inline long long __double_as_longlong(double x) { return assay::internal::BitCast<long long>(x); }
inline double __longlong_as_double(long long x) { return assay::internal::BitCast<double>(x); }

// Cache hints mean nothing here, except that __ldcv is volatile.
template <class T> ASSAY_SIM_INLINE T __ldg(const T* address) { return *address; }
template <class T> ASSAY_SIM_INLINE T __ldca(const T* address) { return *address; }
template <class T> ASSAY_SIM_INLINE T __ldcs(const T* address) { return *address; }
template <class T> ASSAY_SIM_INLINE T __ldlu(const T* address) { return *address; }
template <class T> ASSAY_SIM_INLINE T __ldcg(const T* address) { return *address; }
template <class T> ASSAY_SIM_INLINE T __ldcv(const T* address) {
  if constexpr (std::is_arithmetic_v<T>) return *const_cast<const volatile T*>(address);
  return *address;
}
template <class T, class U> ASSAY_SIM_INLINE void __stwb(T* address, U value) { *address = value; }
template <class T, class U> ASSAY_SIM_INLINE void __stcg(T* address, U value) { *address = value; }
template <class T, class U> ASSAY_SIM_INLINE void __stcs(T* address, U value) { *address = value; }
template <class T, class U> ASSAY_SIM_INLINE void __stwt(T* address, U value) { *address = value; }
// clang-format on
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_MATH_H_
