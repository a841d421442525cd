// CUDA's arithmetic beyond <math.h>, for the simulator. The fast intrinsics are as exact as the
// host's library, and so better than a GPU's.
#ifndef ASSAY_INTERNAL_SIM_MATH_H_
#define ASSAY_INTERNAL_SIM_MATH_H_

// NOLINTBEGIN: CUDA's own names.
#include <math.h>
#include <stdlib.h>

#include <type_traits>

#include "assay/half.h"

// The C library declares these names for itself.
#define __expf(x) expf(x)
#define __exp10f(x) exp10f(x)
#define __logf(x) logf(x)
#define __log2f(x) log2f(x)
#define __log10f(x) log10f(x)
#define __powf(x, y) powf(x, y)
#define __sinf(x) sinf(x)
#define __cosf(x) cosf(x)
#define __tanf(x) tanf(x)
#define __tanhf(x) tanhf(x)
#define __sincosf(x, sine, cosine) sincosf(x, sine, cosine)
#define rsqrtf(x) ::assay::sim::Rsqrt<float>(x)
#define rsqrt(x) ::assay::sim::Rsqrt(x)

namespace assay::sim {

template <class T>
T Rsqrt(T x) {
  return static_cast<T>(1 / ::sqrt(static_cast<double>(x)));
}

template <class A, class B>
using Common =
    std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, decltype(A() + B())>;

// Keeps the compiler from fusing the operation that made `x` with the next one.
inline float Rounded(float x) {
  const volatile float stored = x;
  return stored;
}

// Converts a whole number as a GPU does: NaN gives zero, and the rest saturates.
inline int Saturate(float x) {
  if (x != x) return 0;
  return x >= 0x1p31F ? INT32_MAX : x <= -0x1p31F ? INT32_MIN : static_cast<int>(x);
}

}  // namespace assay::sim

// As fminf and fmaxf do, these drop a NaN.
template <class A, class B, class T = assay::sim::Common<A, B>>
T min(A a, B b) {
  return static_cast<T>(b) < static_cast<T>(a) || a != a ? static_cast<T>(b) : static_cast<T>(a);
}
template <class A, class B, class T = assay::sim::Common<A, B>>
T max(A a, B b) {
  return static_cast<T>(b) > static_cast<T>(a) || a != a ? static_cast<T>(b) : static_cast<T>(a);
}

inline float normcdff(float x) { return static_cast<float>(erfc(-x * M_SQRT1_2) / 2); }
inline float __saturatef(float x) { return x > 0 ? min(x, 1.0F) : 0; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fadd_rn(float a, float b) { return assay::sim::Rounded(a) + assay::sim::Rounded(b); }
inline float __fsub_rn(float a, float b) { return __fadd_rn(a, -b); }
inline float __fmul_rn(float a, float b) { return assay::sim::Rounded(a * b); }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }

inline int __float2int_rn(float x) { return assay::sim::Saturate(nearbyintf(x)); }
inline int __float2int_rz(float x) { return assay::sim::Saturate(x); }
inline int __float2int_rd(float x) { return assay::sim::Saturate(floorf(x)); }
inline int __float2int_ru(float x) { return assay::sim::Saturate(ceilf(x)); }
inline float __int2float_rn(int x) { return static_cast<float>(x); }
inline int __float_as_int(float x) { return assay::internal::BitCast<int>(x); }
inline unsigned __float_as_uint(float x) { return assay::internal::BitCast<unsigned>(x); }
inline float __int_as_float(int x) { return assay::internal::BitCast<float>(x); }
inline float __uint_as_float(unsigned x) { return assay::internal::BitCast<float>(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(static_cast<unsigned>(x)); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline unsigned __umulhi(unsigned a, unsigned b) {
  return static_cast<unsigned>(static_cast<uint64_t>(a) * b >> 32U);
}

// Cache hints mean nothing here.
// clang-format off
template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldca(const T* address) { return *address; }
template <class T> T __ldcg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }
template <class T> void __stcg(T* address, T value) { *address = value; }
template <class T> void __stcs(T* address, T value) { *address = value; }
// clang-format on
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_MATH_H_
