// Runs the threads of one launch.
//
// Blocks run one after another. In a block, one warp runs until all its lanes have reached a block
// barrier, and only then the next; in a warp, one lane runs until it has to wait. Threads are thus
// as far apart as CUDA allows, so in one of the two directions a read that no barrier protects
// comes on the wrong side of its write.
#ifndef ASSAY_SIM_SCHEDULER_H_
#define ASSAY_SIM_SCHEDULER_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "assay/internal/sim_engine.h"
#include "sim/fibers.h"
#include "sim/order.h"
#include "sim/shared_memory.h"

namespace assay::sim {

class Scheduler {
 public:
  // `grid` must be within the limits of CUDA. Each thread needs a fiber, which starts in Work.
  Scheduler(const Grid& grid, uint64_t schedule, Fibers& fibers);

  // For the host. Returns what went wrong, or nothing.
  std::string Run();

  // For fibers. Runs the thread that is due, which has not started, and then others. It returns in
  // a fiber that has been idle, and so perhaps during a later launch, when this object is gone.
  void Work();

  // For the running thread; see sim_engine.h.
  int lane() const { return lane_; }
  void* dynamic_shared() { return shared_.dynamic(); }
  int SyncBlock(bool predicate, Site site);
  Exchanged Exchange(uint32_t mask, uint64_t value, int source, Site site);
  [[noreturn]] void Fail(const std::string& what, Site site);

 private:
  struct Thread {
    Fibers::Fiber* fiber = nullptr;  // Until it starts and after it exits, none.
    uint3 index = {};
    // Of the warp function that it is in.
    uint32_t mask = 0;
    int source = 0;
    uint64_t value = 0;
    Site site = {};
    Exchanged result = {};
  };

  // Each is a set of lanes.
  struct Warp {
    uint32_t alive = 0;
    uint32_t ready = 0;
    uint32_t waiting = 0;  // In a warp function.
  };

  Thread& ThreadAt(int lane) { return threads_[warp_ * warpSize + lane]; }
  void BeginBlock();
  // Completes the warp function with this mask, if all of its lanes have come.
  void TryExchange(uint32_t mask);
  // Makes the next thread the running one. False when the grid is done.
  bool Advance();
  bool AdvanceWarp();
  void Wait();
  [[noreturn]] void FailStuckWarp();

  const Grid& grid_;
  Fibers& fibers_;
  uint64_t blocks_left_;
  Order order_;
  SharedMemory shared_;
  std::vector<Thread> threads_;
  std::array<Warp, 32> warps_;
  uint32_t all_warps_;
  uint32_t ready_warps_ = 0;
  int warp_ = 0;
  int lane_ = 0;

  size_t at_barrier_ = 0;
  Site barrier_ = {};
  int votes_ = 0;
  int counted_votes_ = 0;

  std::string error_;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_SCHEDULER_H_
