// The simulator's <cooperative_groups.h>, with its reduce.h and scan.h.
#ifndef ASSAY_SIM_COOPERATIVE_GROUPS_H_
#define ASSAY_SIM_COOPERATIVE_GROUPS_H_

#include "assay/sim/cuda_runtime.h"

// NOLINTBEGIN: CUDA's own names.
namespace cooperative_groups {

// Any group. The others add no state to it, so that they convert to it.
class thread_group {
 public:
  enum class Kind { kLanes, kBlock, kGrid };

  thread_group(Kind kind, unsigned long long rank, unsigned long long size, unsigned mask = 0,
               unsigned meta_rank = 0, unsigned meta_size = 1)
      : kind_(kind),
        rank_(rank),
        size_(size),
        mask_(mask),
        meta_rank_(meta_rank),
        meta_size_(meta_size) {}

  unsigned long long thread_rank() const { return rank_; }
  unsigned long long num_threads() const { return size_; }
  unsigned long long size() const { return size_; }
  void sync(ASSAY_SIM_SITE) const {
    if (kind_ == Kind::kLanes) __syncwarp(mask_, site);
    if (kind_ == Kind::kBlock) __syncthreads(site);
    if (kind_ == Kind::kGrid) assay::sim::SyncGrid(site);
  }

  // The part of this group, of `threads` threads, that holds the caller.
  thread_group Part(unsigned threads, assay::sim::Site site) const {
    const unsigned first = assay::sim::Lane() & -threads;
    const unsigned mask = threads >= 32 ? ~0U : ((1U << threads) - 1) << first;
    if (threads > 32 || (kind_ == Kind::kLanes && (mask & ~mask_) != 0))
      assay::sim::Absent("a tile of over 32 threads, or of lanes that are not neighbours", site);
    return {Kind::kLanes, rank_ % threads,           threads,
            mask,         unsigned(rank_ / threads), unsigned((size_ + threads - 1) / threads)};
  }

 protected:
  Kind kind_;
  unsigned long long rank_;
  unsigned long long size_;
  unsigned mask_;
  unsigned meta_rank_;
  unsigned meta_size_;
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(Kind::kBlock, thread_rank(), size()) {}

  static unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
  static void sync(ASSAY_SIM_SITE) { __syncthreads(site); }
};

class grid_group : public thread_group {
 public:
  grid_group()
      : thread_group(Kind::kGrid, block_rank() * thread_block::size() + thread_block::thread_rank(),
                     num_blocks() * thread_block::size()) {}

  static unsigned long long block_rank() {
    return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  bool is_valid() const { return true; }
};

// Some lanes of one warp.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(const thread_group& lanes) : thread_group(lanes) {}
  explicit coalesced_group(unsigned mask)
      : thread_group(Kind::kLanes, __popc(mask & ((1U << assay::sim::Lane()) - 1)), __popc(mask),
                     mask) {}

  unsigned thread_rank() const { return unsigned(rank_); }
  unsigned num_threads() const { return unsigned(size_); }
  unsigned size() const { return unsigned(size_); }
  unsigned meta_group_rank() const { return meta_rank_; }
  unsigned meta_group_size() const { return meta_size_; }

  template <class T>
  T shfl(T value, unsigned rank, ASSAY_SIM_SITE) const {
    unsigned rest = mask_;
    for (rank %= size(); rank > 0; --rank) rest &= rest - 1;
    return assay::sim::ShuffleWords(mask_, value, __ffs(rest) - 1, site);
  }
  template <class T>
  T shfl_up(T value, unsigned delta, ASSAY_SIM_SITE) const {
    return shfl(value, thread_rank() - (delta <= rank_ ? delta : 0), site);
  }
  template <class T>
  T shfl_down(T value, unsigned delta, ASSAY_SIM_SITE) const {
    return shfl(value, thread_rank() + (rank_ + delta < size_ ? delta : 0), site);
  }
  template <class T>
  T shfl_xor(T value, unsigned flip, ASSAY_SIM_SITE) const {
    return shfl(value, thread_rank() ^ flip, site);
  }
  int any(int test, ASSAY_SIM_SITE) const { return __any_sync(mask_, test, site); }
  int all(int test, ASSAY_SIM_SITE) const { return __all_sync(mask_, test, site); }
  unsigned ballot(int test, ASSAY_SIM_SITE) const {
    return Ranks(__ballot_sync(mask_, test, site));
  }
  template <class T>
  unsigned match_any(T value, ASSAY_SIM_SITE) const {
    return Ranks(__match_any_sync(mask_, value, site));
  }
  template <class T>
  unsigned match_all(T value, int& all, ASSAY_SIM_SITE) const {
    return Ranks(__match_all_sync(mask_, value, &all, site));
  }

  template <class Label>
  coalesced_group Labelled(Label label, assay::sim::Site site) const {
    return coalesced_group(__match_any_sync(mask_, label, site));
  }

 private:
  // Turns a set of lanes into one of ranks.
  unsigned Ranks(unsigned lanes) const {
    unsigned ranks = 0;
    for (unsigned rest = mask_, rank = 0; rest != 0; rest &= rest - 1, ++rank)
      ranks |= unsigned((lanes & rest & -rest) != 0) << rank;
    return ranks;
  }
};

template <unsigned kSize, class Parent = void>
class thread_block_tile : public coalesced_group {
 public:
  explicit thread_block_tile(const thread_group& lanes) : coalesced_group(lanes) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<kSize, Other>& other) : coalesced_group(other) {}

  static constexpr unsigned num_threads() { return kSize; }
  static constexpr unsigned size() { return kSize; }
};

template <unsigned kMostThreads = 1024>
struct block_tile_memory {};

inline thread_block this_thread_block() { return {}; }
template <unsigned kMostThreads>
thread_block this_thread_block(block_tile_memory<kMostThreads>&) {
  return {};
}
inline grid_group this_grid() { return {}; }
inline coalesced_group coalesced_threads(ASSAY_SIM_SITE) {
  return coalesced_group(__activemask(site));
}
template <unsigned kSize, class Parent>
thread_block_tile<kSize, Parent> tiled_partition(const Parent& parent, ASSAY_SIM_SITE) {
  return thread_block_tile<kSize, Parent>(parent.Part(kSize, site));
}
inline coalesced_group tiled_partition(const thread_group& parent, unsigned size, ASSAY_SIM_SITE) {
  return coalesced_group(parent.Part(size, site));
}
inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }
template <class Label>
coalesced_group labeled_partition(const coalesced_group& parent, Label label, ASSAY_SIM_SITE) {
  return parent.Labelled(label, site);
}
inline coalesced_group binary_partition(const coalesced_group& parent, bool test, ASSAY_SIM_SITE) {
  return parent.Labelled(test, site);
}
inline void sync(const thread_group& group, ASSAY_SIM_SITE) { group.sync(site); }
template <class Function, class... Arguments>
void invoke_one(const thread_group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(arguments...);
}

// clang-format off
template <class T> struct plus { T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { T operator()(T a, T b) const { return a ^ b; } };
// clang-format on

template <class T, class Combine = plus<T>>
auto inclusive_scan(const coalesced_group& group, T value, Combine combine = {}, ASSAY_SIM_SITE) {
  decltype(combine(value, value)) total = value;
  for (unsigned step = 1; step < group.size(); step *= 2) {
    const auto earlier = group.shfl_up(total, step, site);
    if (group.thread_rank() >= step) total = combine(earlier, total);
  }
  return total;
}

template <class T, class Combine = plus<T>>
auto exclusive_scan(const coalesced_group& group, T value, Combine combine = {}, ASSAY_SIM_SITE) {
  const auto earlier = group.shfl_up(inclusive_scan(group, value, combine, site), 1, site);
  return group.thread_rank() == 0 ? decltype(earlier){} : earlier;
}

template <class T, class Combine>
auto reduce(const coalesced_group& group, T value, Combine combine, ASSAY_SIM_SITE) {
  if (__popc(group.size()) != 1)
    return group.shfl(inclusive_scan(group, value, combine, site), group.size() - 1, site);
  decltype(combine(value, value)) total = value;
  for (unsigned flip = group.size() / 2; flip > 0; flip /= 2)
    total = combine(total, group.shfl_xor(total, flip, site));
  return total;
}

}  // namespace cooperative_groups
// NOLINTEND

#endif  // ASSAY_SIM_COOPERATIVE_GROUPS_H_
