// What the parts of the simulator's CUB share.
#ifndef ASSAY_INTERNAL_SIM_CUB_BASE_H_
#define ASSAY_INTERNAL_SIM_CUB_BASE_H_

#include <functional>
#include <limits>

#include "assay/sim/cuda_bf16.h"

namespace assay::sim {

inline int ThreadInBlock() {
  return static_cast<int>((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
}

// The lanes that CUB treats as one warp.
struct LogicalWarp {
  explicit LogicalWarp(int lanes)
      : size(lanes),
        rank((lanes & (lanes - 1)) == 0 ? Lane() % lanes : Lane()),
        first(Lane() - rank) {}

  template <class T>
  T From(int source_rank, T value, Site site) const {
    const unsigned mask = size == warpSize ? ~0U : ((1U << size) - 1) << first;
    const bool inside = source_rank >= 0 && source_rank < size;
    return ShuffleWords(mask, value, first + (inside ? source_rank : rank), site);
  }

  // Only the first `valid` lanes count, and only the first lane gets the whole result.
  template <class T, class Combine>
  T Reduce(T value, Combine combine, int valid, Site site) const {
    for (int step = 1; step < size; step *= 2) {
      const T later = From(rank + step, value, site);
      if (rank + step < valid && rank + step < size) value = combine(value, later);
    }
    return value;
  }

  template <class T, class Combine>
  T Scan(T value, Combine combine, Site site) const {
    for (int step = 1; step < size; step *= 2) {
      const T earlier = From(rank - step, value, site);
      if (rank >= step) value = combine(earlier, value);
    }
    return value;
  }

  // The caller's warp in a block of `threads`. The last one may be short.
  static LogicalWarp InBlock(int threads) {
    const int rest = threads - ThreadInBlock() / warpSize * warpSize;
    return LogicalWarp(rest < warpSize ? rest : warpSize);
  }

  int size;
  int rank;
  int first;
};

// A block's TempStorage, with a value for each warp and one to spare. No constructor runs.
template <class T, int kThreads>
struct WarpValues {
  static constexpr int kWarps = (kThreads + warpSize - 1) / warpSize;

  ASSAY_SIM_INLINE T& operator[](int warp) { return reinterpret_cast<T*>(bytes)[warp]; }

  // For a collective that was given no storage.
  static WarpValues& Private() {
    static WarpValues& values = StaticShared<WarpValues>("CUB's TempStorage");
    Announce(&values);
    return values;
  }

  alignas(T) char bytes[(kWarps + 1) * sizeof(T)];  // NOLINT(modernize-avoid-c-arrays)
};

}  // namespace assay::sim

// NOLINTBEGIN: CUB's own names.
// clang-format off
namespace cub {

template <class Key_, class Value_>
struct KeyValuePair {
  using Key = Key_;
  using Value = Value_;
  KeyValuePair() = default;
  KeyValuePair(const Key& new_key, const Value& new_value) : key(new_key), value(new_value) {}
  Key key;
  Value value;
};

struct NullType {};
struct Sum { template <class A, class B> auto operator()(const A& a, const B& b) const { return a + b; } };
struct Max { template <class T> T operator()(const T& a, const T& b) const { return b > a ? b : a; } };
struct Min { template <class T> T operator()(const T& a, const T& b) const { return b < a ? b : a; } };
struct ArgMax {
  template <class T>
  T operator()(const T& a, const T& b) const { return b.value > a.value || (a.value == b.value && b.key < a.key) ? b : a; }
};
struct ArgMin {
  template <class T>
  T operator()(const T& a, const T& b) const { return b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a; }
};

inline unsigned LaneId() { return assay::sim::Lane(); }

}  // namespace cub

namespace cuda {

template <class T = void> struct maximum : cub::Max {};
template <class T = void> struct minimum : cub::Min {};
namespace std { using namespace ::std; }

}  // namespace cuda
// clang-format on
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_CUB_BASE_H_
