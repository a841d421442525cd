// Which writes of a launch a thread is sure to see.
//
// Time advances at each barrier, warp function and fence. A write is ordered before a thread if
// the writer has since met it at a barrier or a warp function, directly or through other lanes. It
// also is if the writer's block has since passed a fence, and the thread's block has then read
// something atomically. That rule does not ask who read what, so it can miss a race in code that
// has fences, but it accuses no right code.
#ifndef ASSAY_SIM_HISTORY_H_
#define ASSAY_SIM_HISTORY_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "assay/internal/sim_engine.h"
#include "sim/region.h"

namespace assay::sim {

// When each of these last happened in one block. Older times than `began` do no harm.
struct BlockHistory {
  using LaneTimes = std::array<uint64_t, warpSize>;

  // `mask` includes lanes that have exited.
  void MeetInWarp(int warp, uint32_t mask, uint64_t time) {
    if (mask == ~0U) {
      whole_warp[warp] = time;
      return;
    }
    if (lanes[warp] == nullptr) lanes[warp] = std::make_unique<std::array<LaneTimes, warpSize>>();
    LaneTimes joined = {};
    for (uint32_t rest = mask; rest != 0; rest &= rest - 1) {
      const LaneTimes& known = (*lanes[warp])[std::countr_zero(rest)];
      for (int lane = 0; lane < warpSize; ++lane)
        joined[lane] = std::max(joined[lane], known[lane]);
      joined[std::countr_zero(rest)] = time;
    }
    for (uint32_t rest = mask; rest != 0; rest &= rest - 1)
      (*lanes[warp])[std::countr_zero(rest)] = joined;
  }

  // For a write of another thread of this block.
  bool Orders(const LastWrite& write, unsigned thread) const {
    if (write.time < barrier || write.time < std::min(fence, atomic_read)) return true;
    const unsigned warp = thread / warpSize;
    if (write.thread / warpSize != warp) return false;
    return write.time < whole_warp[warp] ||
           (lanes[warp] != nullptr &&
            write.time < (*lanes[warp])[thread % warpSize][write.thread % warpSize]);
  }

  uint32_t index = 0;
  uint64_t began = 0;
  uint64_t barrier = 0;
  uint64_t fence = 0;
  uint64_t atomic_read = 0;
  LaneTimes whole_warp = {};
  // For each warp and lane, the time up to which it has seen each other lane's writes.
  std::array<std::unique_ptr<std::array<LaneTimes, warpSize>>, warpSize> lanes;
};

struct GridHistory {
  // For a write of another block.
  bool Orders(const LastWrite& write, const BlockHistory& block) const {
    const auto fence = fences.find(write.block);
    return write.time < barrier ||
           (fence != fences.end() && write.time < std::min(fence->second, block.atomic_read));
  }

  uint64_t began = 0;
  uint64_t barrier = 0;
  std::unordered_map<uint32_t, uint64_t> fences;  // Of each block that has passed __threadfence.
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_HISTORY_H_
