// What the simulator's f16 and bf16 types share. Each operation rounds its result to the type.
#ifndef ASSAY_INTERNAL_SIM_HALF_H_
#define ASSAY_INTERNAL_SIM_HALF_H_

#include <type_traits>

#include "assay/half.h"
#include "assay/sim/cuda_runtime.h"

// NOLINTBEGIN: CUDA's own names and conversions.
namespace assay::sim {

template <class T, class Storage>
struct Narrow {
  Narrow() = default;
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  Narrow(Number number) : stored(number) {}
  operator float() const { return stored; }

  friend T operator+(T a, T b) { return a.stored + b.stored; }
  friend T operator-(T a, T b) { return a.stored - b.stored; }
  friend T operator*(T a, T b) { return a.stored * b.stored; }
  friend T operator/(T a, T b) { return a.stored / b.stored; }
  friend T operator-(T a) { return -a.stored; }
  friend T& operator+=(T& a, T b) { return a = a + b; }
  friend T& operator-=(T& a, T b) { return a = a - b; }
  friend T& operator*=(T& a, T b) { return a = a * b; }
  friend T& operator/=(T& a, T b) { return a = a / b; }

  friend T __hadd(T a, T b) { return a + b; }
  friend T __hsub(T a, T b) { return a - b; }
  friend T __hmul(T a, T b) { return a * b; }
  friend T __hdiv(T a, T b) { return a / b; }
  friend T __hfma(T a, T b, T c) { return fmaf(a, b, c); }
  friend T __hneg(T a) { return -a; }
  friend T __habs(T a) { return fabsf(a); }
  friend T __hmax(T a, T b) { return fmaxf(a, b); }
  friend T __hmin(T a, T b) { return fminf(a, b); }
  friend bool __heq(T a, T b) { return a.stored == b.stored; }
  friend bool __hlt(T a, T b) { return a.stored < b.stored; }
  friend bool __hle(T a, T b) { return a.stored <= b.stored; }
  friend bool __hgt(T a, T b) { return a.stored > b.stored; }
  friend bool __hge(T a, T b) { return a.stored >= b.stored; }
  friend bool __hisnan(T a) { return a.stored != a.stored; }
  friend T hexp(T a) { return expf(a); }
  friend T hlog(T a) { return logf(a); }
  friend T hsqrt(T a) { return sqrtf(a); }
  friend T hrsqrt(T a) { return rsqrtf(a); }
  friend T hrcp(T a) { return 1 / a.stored; }

  Storage stored;
};

template <class T>
struct alignas(4) NarrowPair {
  using P = NarrowPair;

  friend P operator+(P a, P b) { return {a.x + b.x, a.y + b.y}; }
  friend P operator-(P a, P b) { return {a.x - b.x, a.y - b.y}; }
  friend P operator*(P a, P b) { return {a.x * b.x, a.y * b.y}; }
  friend P operator/(P a, P b) { return {a.x / b.x, a.y / b.y}; }
  friend P& operator+=(P& a, P b) { return a = a + b; }
  friend P& operator-=(P& a, P b) { return a = a - b; }
  friend P& operator*=(P& a, P b) { return a = a * b; }
  friend P& operator/=(P& a, P b) { return a = a / b; }

  friend P __hadd2(P a, P b) { return a + b; }
  friend P __hsub2(P a, P b) { return a - b; }
  friend P __hmul2(P a, P b) { return a * b; }
  friend P __h2div(P a, P b) { return a / b; }
  friend P __hfma2(P a, P b, P c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
  friend P __hmax2(P a, P b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
  friend P __hmin2(P a, P b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
  friend float __low2float(P a) { return a.x; }
  friend float __high2float(P a) { return a.y; }

  T x, y;
};

}  // namespace assay::sim
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_HALF_H_
