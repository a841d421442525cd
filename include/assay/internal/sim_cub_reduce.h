// The reductions of the simulator's CUB.
#ifndef ASSAY_INTERNAL_SIM_CUB_REDUCE_H_
#define ASSAY_INTERNAL_SIM_CUB_REDUCE_H_

#include "assay/internal/sim_cub_base.h"

// NOLINTBEGIN: CUB's own names.
namespace cub {

enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};

template <class T, int kLanes = 32, int = 0>
class WarpReduce {
 public:
  struct TempStorage {};
  WarpReduce(TempStorage&) {}

  template <class Combine>
  T Reduce(T value, Combine combine, int valid = kLanes, ASSAY_SIM_SITE) {
    return assay::sim::LogicalWarp(kLanes).Reduce(value, combine, valid, site);
  }
  T Sum(T value, int valid = kLanes, ASSAY_SIM_SITE) {
    return Reduce(value, cub::Sum(), valid, site);
  }
};

template <class T, int kX, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int kY = 1,
          int kZ = 1, int = 0>
class BlockReduce {
  static constexpr int kThreads = kX * kY * kZ;

 public:
  using TempStorage = assay::sim::WarpValues<T, kThreads>;
  BlockReduce() : totals_(TempStorage::Private()) {}
  BlockReduce(TempStorage& storage) : totals_(storage) {}

  template <class Combine>
  ASSAY_SIM_INLINE T Reduce(T value, Combine combine, int valid = kThreads, ASSAY_SIM_SITE) {
    const int thread = assay::sim::ThreadInBlock();
    const auto warp = assay::sim::LogicalWarp::InBlock(kThreads);
    value = warp.Reduce(value, combine, valid - thread / 32 * 32, site);
    if (warp.rank == 0) totals_[thread / 32] = value;
    __syncthreads(site);
    for (int i = 1; thread == 0 && i < TempStorage::kWarps && 32 * i < valid; ++i) {
      const T total = totals_[i];
      value = combine(value, total);
    }
    return value;
  }
  template <int kItems, class Combine>
  ASSAY_SIM_INLINE T Reduce(T (&items)[kItems], Combine combine, ASSAY_SIM_SITE) {
    T value = items[0];
    for (int i = 1; i < kItems; ++i) value = combine(value, items[i]);
    return Reduce(value, combine, kThreads, site);
  }
  ASSAY_SIM_INLINE T Sum(T value, int valid = kThreads, ASSAY_SIM_SITE) {
    return Reduce(value, cub::Sum(), valid, site);
  }
  template <int kItems>
  ASSAY_SIM_INLINE T Sum(T (&items)[kItems], ASSAY_SIM_SITE) {
    return Reduce(items, cub::Sum(), site);
  }

 private:
  TempStorage& totals_;
};

}  // namespace cub
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_CUB_REDUCE_H_
