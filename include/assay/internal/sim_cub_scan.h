// The scans of the simulator's CUB.
#ifndef ASSAY_INTERNAL_SIM_CUB_SCAN_H_
#define ASSAY_INTERNAL_SIM_CUB_SCAN_H_

#include "assay/internal/sim_cub_base.h"

// NOLINTBEGIN: CUB's own names.
namespace cub {

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <class T, int kLanes = 32, int = 0>
class WarpScan {
 public:
  struct TempStorage {};
  WarpScan(TempStorage&) {}

  T Broadcast(T value, unsigned source, ASSAY_SIM_SITE) { return warp_.From(source, value, site); }

  template <class Combine>
  void InclusiveScan(T value, T& result, Combine combine, ASSAY_SIM_SITE) {
    result = warp_.Scan(value, combine, site);
  }
  template <class Combine>
  void InclusiveScan(T value, T& result, Combine combine, T& total, ASSAY_SIM_SITE) {
    InclusiveScan(value, result, combine, site);
    total = Broadcast(result, kLanes - 1, site);
  }
  template <class Combine>
  void ExclusiveScan(T value, T& result, T initial, Combine combine, T& total, ASSAY_SIM_SITE) {
    InclusiveScan(value, value, combine, total, site);
    value = warp_.From(warp_.rank - 1, value, site);
    result = warp_.rank == 0 ? initial : T(combine(initial, value));
  }
  template <class Combine>
  void ExclusiveScan(T value, T& result, T initial, Combine combine, ASSAY_SIM_SITE) {
    ExclusiveScan(value, result, initial, combine, value, site);
  }
  template <class Combine>
  void ExclusiveScan(T value, T& result, Combine combine, ASSAY_SIM_SITE) {
    result = warp_.From(warp_.rank - 1, warp_.Scan(value, combine, site), site);
  }
  template <class... Total>
  void InclusiveSum(T value, T& result, Total&... total) {
    InclusiveScan(value, result, Sum(), total...);
  }
  template <class... Total>
  void ExclusiveSum(T value, T& result, Total&... total) {
    ExclusiveScan(value, result, T(0), Sum(), total...);
  }

 private:
  assay::sim::LogicalWarp warp_{kLanes};
};

// Each scan takes one value or an array for each thread. Its optional last argument gets the
// block's total, or is a function that the first warp calls with that total and that returns a
// prefix.
template <class T, int kX, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int kY = 1, int kZ = 1, int = 0>
class BlockScan {
  static constexpr int kThreads = kX * kY * kZ;
  template <class Combine>
  using IfCombines = std::enable_if_t<std::is_invocable_v<Combine, T&, T&>>;

 public:
  using TempStorage = assay::sim::WarpValues<T, kThreads>;
  BlockScan() : totals_(TempStorage::Private()) {}
  BlockScan(TempStorage& storage) : totals_(storage) {}

  template <class In, class Out, class Combine, class... Last>
  ASSAY_SIM_INLINE void InclusiveScan(In&& input, Out& output, Combine combine, Last&... last) {
    Scan(true, input, output, nullptr, combine, last...);
  }
  template <class In, class Out, class Combine, class... Last>
  ASSAY_SIM_INLINE IfCombines<Combine> ExclusiveScan(In&& input, Out& output, Combine combine,
                                                     Last&... last) {
    Scan(false, input, output, nullptr, combine, last...);
  }
  template <class In, class Out, class Combine, class... Last>
  ASSAY_SIM_INLINE IfCombines<Combine> ExclusiveScan(In&& input, Out& output, T initial,
                                                     Combine combine, Last&... last) {
    Scan(false, input, output, &initial, combine, last...);
  }
  template <class In, class Out, class... Last>
  ASSAY_SIM_INLINE void InclusiveSum(In&& input, Out& output, Last&... last) {
    Scan(true, input, output, nullptr, Sum(), last...);
  }
  template <class In, class Out, class... Last>
  ASSAY_SIM_INLINE void ExclusiveSum(In&& input, Out& output, Last&... last) {
    const T zero(0);
    Scan(false, input, output, &zero, Sum(), last...);
  }

 private:
  // The combination of some values, of which there may be none yet.
  struct Running {
    template <class Combine>
    void Add(T next, Combine& combine) {
      value = empty ? next : T(combine(value, next));
      empty = false;
    }
    T value;
    bool empty;
  };

  template <class In, class Out, class Combine>
  ASSAY_SIM_INLINE void Scan(bool inclusive, In& input, Out& output, const T* initial,
                             Combine combine) {
    T total;
    Scan(inclusive, input, output, initial, combine, total);
  }

  template <class In, class Out, class Combine, class Last>
  ASSAY_SIM_INLINE void Scan(bool inclusive, In& input, Out& output, const T* initial,
                             Combine combine, Last& last) {
    constexpr int kItems = sizeof(Out) / sizeof(T);
    const auto site = assay::sim::Site::Here();
    T items[kItems];
    if constexpr (std::is_array_v<In>) {
      for (int i = 0; i < kItems; ++i) items[i] = input[i];
    } else {
      items[0] = input;
    }
    Running own = {items[0], true};
    for (const T& item : items) own.Add(item, combine);

    const int index = assay::sim::ThreadInBlock() / 32;
    const auto warp = assay::sim::LogicalWarp::InBlock(kThreads);
    const T through = warp.Scan(own.value, combine, site);
    const T earlier_lanes = warp.From(warp.rank - 1, through, site);
    if (warp.rank == warp.size - 1) totals_[index] = through;
    __syncthreads(site);
    Running total = {through, true};
    Running earlier_warps = total;
    for (int i = 0; i < TempStorage::kWarps; ++i) {
      if (i == index) earlier_warps = total;
      total.Add(totals_[i], combine);
    }

    Running prefix = {initial != nullptr ? *initial : through, initial == nullptr};
    if constexpr (std::is_same_v<Last, T>) {
      last = total.value;
    } else {
      if (index == 0) {
        const T given = last(total.value);
        if (warp.rank == 0) totals_[TempStorage::kWarps] = given;
      }
      __syncthreads(site);
      prefix = {totals_[TempStorage::kWarps], false};
    }
    if (!earlier_warps.empty) prefix.Add(earlier_warps.value, combine);
    if (warp.rank > 0) prefix.Add(earlier_lanes, combine);
    for (int i = 0; i < kItems; ++i) {
      if (!inclusive) reinterpret_cast<T*>(&output)[i] = prefix.value;
      prefix.Add(items[i], combine);
      if (inclusive) reinterpret_cast<T*>(&output)[i] = prefix.value;
    }
  }

  TempStorage& totals_;
};

}  // namespace cub
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_CUB_SCAN_H_
