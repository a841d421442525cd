// Atomics and memory fences for the simulator.
#ifndef ASSAY_INTERNAL_SIM_ATOMICS_H_
#define ASSAY_INTERNAL_SIM_ATOMICS_H_

#include <type_traits>

#include "assay/internal/sim_engine.h"

namespace assay::sim {

template <class T>
struct Identity {
  using Type = T;
};
// Keeps a parameter out of template argument deduction.
template <class T>
using Same = typename Identity<T>::Type;

template <class T>
ASSAY_SIM_INLINE uint64_t ToWord(T value) {
  static_assert(sizeof value <= sizeof(uint64_t), "a shuffle or an atomic takes at most 8 bytes");
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

template <class T>
ASSAY_SIM_INLINE T FromWord(uint64_t word, T value = T()) {
  __builtin_memcpy(static_cast<void*>(&value), &word, sizeof value);
  return value;
}

// Integers wrap, as on a GPU.
template <class T>
ASSAY_SIM_INLINE T Sum(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  } else {
    return a + b;
  }
}

}  // namespace assay::sim

// NOLINTBEGIN: CUDA's own names.
#define ASSAY_SIM_SCOPED_ATOMIC(name, for_block, adds, result)                                    \
  template <class T>                                                                              \
  ASSAY_SIM_INLINE T name(T* address, assay::sim::Same<T> value) {                                \
    constexpr bool kFloats = adds && !std::is_integral_v<T>;                                      \
    const T old =                                                                                 \
        assay::sim::FromWord<T>(assay::sim::BeginAtomic(address, sizeof(T), kFloats, for_block)); \
    assay::sim::EndAtomic(address, sizeof(T), assay::sim::ToWord<T>(result), kFloats);            \
    return old;                                                                                   \
  }
#define ASSAY_SIM_ATOMIC(name, adds, result)                \
  ASSAY_SIM_SCOPED_ATOMIC(name, false, adds, result)        \
  ASSAY_SIM_SCOPED_ATOMIC(name##_block, true, adds, result) \
  ASSAY_SIM_SCOPED_ATOMIC(name##_system, false, adds, result)
ASSAY_SIM_ATOMIC(atomicAdd, true, assay::sim::Sum<T>(old, value))
ASSAY_SIM_ATOMIC(atomicSub, true, old - value)
ASSAY_SIM_ATOMIC(atomicExch, false, value)
ASSAY_SIM_ATOMIC(atomicMin, false, value < old ? value : old)
ASSAY_SIM_ATOMIC(atomicMax, false, value > old ? value : old)
ASSAY_SIM_ATOMIC(atomicAnd, false, (old & value))
ASSAY_SIM_ATOMIC(atomicOr, false, old | value)
ASSAY_SIM_ATOMIC(atomicXor, false, old ^ value)
ASSAY_SIM_ATOMIC(atomicInc, false, old >= value ? 0 : old + 1)
ASSAY_SIM_ATOMIC(atomicDec, false, old == 0 || old > value ? value : old - 1)

#define ASSAY_SIM_SWAP(name, for_block)                                                          \
  template <class T>                                                                             \
  ASSAY_SIM_INLINE T name(T* address, assay::sim::Same<T> expected, assay::sim::Same<T> value) { \
    const T old =                                                                                \
        assay::sim::FromWord<T>(assay::sim::BeginAtomic(address, sizeof(T), false, for_block));  \
    assay::sim::EndAtomic(address, sizeof(T),                                                    \
                          assay::sim::ToWord<T>(old == expected ? value : old), false);          \
    return old;                                                                                  \
  }
ASSAY_SIM_SWAP(atomicCAS, false)
ASSAY_SIM_SWAP(atomicCAS_block, true)
ASSAY_SIM_SWAP(atomicCAS_system, false)

ASSAY_SIM_INLINE float2 atomicAdd(float2* address, float2 value) {
  return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)};
}
ASSAY_SIM_INLINE float4 atomicAdd(float4* address, float4 value) {
  return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y),
          atomicAdd(&address->z, value.z), atomicAdd(&address->w, value.w)};
}

inline void __threadfence_block() { assay::sim::Fence(false); }
inline void __threadfence() { assay::sim::Fence(true); }
inline void __threadfence_system() { assay::sim::Fence(true); }

#undef ASSAY_SIM_SCOPED_ATOMIC
#undef ASSAY_SIM_ATOMIC
#undef ASSAY_SIM_SWAP
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_ATOMICS_H_
