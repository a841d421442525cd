// Barriers, shuffles, votes and atomics for the simulator.
#ifndef ASSAY_INTERNAL_SIM_THREADS_H_
#define ASSAY_INTERNAL_SIM_THREADS_H_

#include <cstring>

#include "assay/internal/sim_engine.h"

namespace assay::sim {

// `source` counts from the start of the caller's group of `width` lanes. A lane that would read
// outside its group keeps its own value.
template <class T>
T Shuffle(unsigned mask, T value, int source, int width, Site site, bool earlier_groups = false) {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a shuffle moves at most 8 bytes");
  if (width < 1 || width > warpSize || (width & (width - 1)) != 0) {
    Trap("a shuffle's width is not a power of two up to 32", site);
  }
  const int lane = Lane();
  const bool inside = source < width && (source >= 0 || earlier_groups);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = Exchange(mask, bits, inside ? (lane & -width) + source : lane, site).value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

// Threads change only at barriers and warp functions, so every update is atomic.
template <class T>
T Replace(T* address, T value) {
  const T old = *address;
  *address = value;
  return old;
}

template <class T>
struct Identity {
  using Type = T;
};
template <class T>
using Same = typename Identity<T>::Type;

}  // namespace assay::sim

// NOLINTBEGIN: CUDA's own names.
#define ASSAY_SIM_SITE ::assay::sim::Site site = ::assay::sim::Site::Here()

inline void __syncthreads(ASSAY_SIM_SITE) { assay::sim::SyncBlock(false, site); }
inline int __syncthreads_count(int test, ASSAY_SIM_SITE) {
  return assay::sim::SyncBlock(test != 0, site);
}
inline int __syncthreads_or(int test, ASSAY_SIM_SITE) {
  return __syncthreads_count(test, site) != 0;
}
inline int __syncthreads_and(int test, ASSAY_SIM_SITE) { return !__syncthreads_or(!test, site); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
[[noreturn]] inline void __trap(ASSAY_SIM_SITE) { assay::sim::Trap("__trap was called", site); }

inline unsigned __ballot_sync(unsigned mask, int test, ASSAY_SIM_SITE) {
  return assay::sim::Exchange(mask, test != 0, 0, site).ballot;
}
inline int __any_sync(unsigned mask, int test, ASSAY_SIM_SITE) {
  return __ballot_sync(mask, test, site) != 0;
}
inline int __all_sync(unsigned mask, int test, ASSAY_SIM_SITE) {
  return !__any_sync(mask, !test, site);
}
inline void __syncwarp(unsigned mask = ~0U, ASSAY_SIM_SITE) { __ballot_sync(mask, 0, site); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize, ASSAY_SIM_SITE) {
  return assay::sim::Shuffle(mask, value, source & (width - 1), width, site);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize, ASSAY_SIM_SITE) {
  const int source = (assay::sim::Lane() & (width - 1)) - static_cast<int>(delta & 31);
  return assay::sim::Shuffle(mask, value, source, width, site);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize, ASSAY_SIM_SITE) {
  const int source = (assay::sim::Lane() & (width - 1)) + static_cast<int>(delta & 31);
  return assay::sim::Shuffle(mask, value, source, width, site);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize, ASSAY_SIM_SITE) {
  const int lane = assay::sim::Lane();
  return assay::sim::Shuffle(mask, value, (lane ^ (flip & 31)) - (lane & -width), width, site,
                             true);
}

#define ASSAY_SIM_ATOMIC(name, result)              \
  template <class T>                                \
  T name(T* address, assay::sim::Same<T> value) {   \
    return assay::sim::Replace<T>(address, result); \
  }
ASSAY_SIM_ATOMIC(atomicAdd, *address + value)
ASSAY_SIM_ATOMIC(atomicSub, *address - value)
ASSAY_SIM_ATOMIC(atomicExch, value)
ASSAY_SIM_ATOMIC(atomicMin, value < *address ? value : *address)
ASSAY_SIM_ATOMIC(atomicMax, value > *address ? value : *address)
ASSAY_SIM_ATOMIC(atomicAnd, (*address & value))
ASSAY_SIM_ATOMIC(atomicOr, *address | value)
ASSAY_SIM_ATOMIC(atomicXor, *address ^ value)
ASSAY_SIM_ATOMIC(atomicInc, *address >= value ? 0 : *address + 1)
ASSAY_SIM_ATOMIC(atomicDec, *address == 0 || *address > value ? value : *address - 1)
template <class T>
T atomicCAS(T* address, assay::sim::Same<T> expected, assay::sim::Same<T> value) {
  return assay::sim::Replace<T>(address, *address == expected ? value : *address);
}

#undef ASSAY_SIM_ATOMIC
#undef ASSAY_SIM_SITE
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_THREADS_H_
