// The loads and stores of the simulator's CUB. They go straight to memory, and only wait where the
// algorithm would have to.
#ifndef ASSAY_INTERNAL_SIM_CUB_MOVE_H_
#define ASSAY_INTERNAL_SIM_CUB_MOVE_H_

#include "assay/internal/sim_cub_base.h"

namespace assay::sim {

// In the order of CUB's enumerations.
enum class Movement : uint8_t { kDirect, kStriped, kVectorized, kTransposed, kWarpTransposed };

// `kBlock` says that the `kThreads` threads are the block, and not a part of a warp.
// NOLINTBEGIN(modernize-avoid-c-arrays): CUB's interface.
template <class T, int kThreads, int kItems, Movement kMovement, bool kBlock>
class Mover {
 public:
  struct TempStorage {};
  Mover() = default;
  explicit Mover(TempStorage& /*storage*/) {}

  template <class Iterator>
  ASSAY_SIM_INLINE void Load(Iterator memory, T (&items)[kItems], int valid = kThreads * kItems) {
    for (int i = 0; i < kItems; ++i) {
      if (Offset(i) < valid) items[i] = memory[Offset(i)];
    }
    Wait();
  }
  template <class Iterator, class Default>
  ASSAY_SIM_INLINE void Load(Iterator memory, T (&items)[kItems], int valid, Default others) {
    for (T& item : items) item = others;
    Load(memory, items, valid);
  }
  template <class Iterator>
  ASSAY_SIM_INLINE void Store(Iterator memory, T (&items)[kItems], int valid = kThreads * kItems) {
    Wait();
    for (int i = 0; i < kItems; ++i) {
      if (Offset(i) < valid) memory[Offset(i)] = items[i];
    }
  }

 private:
  static int Offset(int item) {
    const int thread = kBlock ? ThreadInBlock() : LogicalWarp(kThreads).rank;
    return kMovement == Movement::kStriped ? item * kThreads + thread : thread * kItems + item;
  }

  static void Wait() {
    if (kMovement < Movement::kTransposed) return;
    if (kBlock && kMovement != Movement::kWarpTransposed) return __syncthreads();
    (kBlock ? LogicalWarp::InBlock(kThreads) : LogicalWarp(kThreads)).From(0, 0, Site::Here());
  }
};
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace assay::sim

// NOLINTBEGIN: CUB's own names.
// clang-format off
#define ASSAY_SIM_MOVERS(Name, NAME)                                                              \
  enum Block##Name##Algorithm {                                                                   \
    BLOCK_##NAME##_DIRECT, BLOCK_##NAME##_STRIPED, BLOCK_##NAME##_VECTORIZE,                      \
    BLOCK_##NAME##_TRANSPOSE, BLOCK_##NAME##_WARP_TRANSPOSE, BLOCK_##NAME##_WARP_TRANSPOSE_TIMESLICED \
  };                                                                                              \
  enum Warp##Name##Algorithm {                                                                    \
    WARP_##NAME##_DIRECT, WARP_##NAME##_STRIPED, WARP_##NAME##_VECTORIZE, WARP_##NAME##_TRANSPOSE \
  };                                                                                              \
  template <class T, int kX, int kItems, Block##Name##Algorithm kHow = BLOCK_##NAME##_DIRECT,     \
            int kY = 1, int kZ = 1, int = 0>                                                      \
  using Block##Name = assay::sim::Mover<T, kX * kY * kZ, kItems, assay::sim::Movement(kHow), true>; \
  template <class T, int kItems, Warp##Name##Algorithm kHow = WARP_##NAME##_DIRECT,               \
            int kLanes = 32, int = 0>                                                             \
  using Warp##Name = assay::sim::Mover<T, kLanes, kItems, assay::sim::Movement(kHow), false>;
// clang-format on

namespace cub {
ASSAY_SIM_MOVERS(Load, LOAD)
ASSAY_SIM_MOVERS(Store, STORE)
}  // namespace cub
#undef ASSAY_SIM_MOVERS
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_CUB_MOVE_H_
