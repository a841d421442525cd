// Runs the threads of one launch.
//
// Blocks run one after another. In a block, one warp runs until all its lanes have reached a block
// barrier, and only then the next; in a warp, one lane runs until it has to wait. So the reverse
// order swaps any two accesses that nothing orders, which the Checker counts on.
//
// A block is put aside only when it cannot go on: at a barrier of the grid, or when all that its
// threads do is to poll memory.
#ifndef ASSAY_SIM_SCHEDULER_H_
#define ASSAY_SIM_SCHEDULER_H_

#include <array>
#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "assay/internal/sim_engine.h"
#include "sim/checker.h"
#include "sim/order.h"
#include "sim/simulator.h"

namespace assay::sim {

class Scheduler {
 public:
  using LaneValues = std::array<uint64_t, warpSize>;
  // Replaces the values of `lanes` by their results, once all have come to a warp function.
  using Fold = void (*)(LaneValues& values, uint32_t lanes, int argument);

  // `grid` must be within the limits of CUDA. Each thread needs a fiber, which starts in Work.
  Scheduler(const Grid& grid, Simulator& owner);

  // For the host. A fault is left in the simulator.
  void Run();
  Checker& checker() { return checker_; }

  // For fibers. Runs the thread that is due, which has not started, and then others. It returns in
  // a fiber that has been idle, and so perhaps during a later launch, when this object is gone.
  void Work();

  // For the running thread; see sim_engine.h. With a `fold`, `source` is its argument.
  int lane() const { return lane_; }
  const Grid& grid() const { return grid_; }
  int SyncBlock(bool predicate, Site site, bool whole_grid);
  Exchanged Exchange(uint32_t mask, uint64_t value, int source, Site site, Fold fold = nullptr);
  uint32_t ActiveLanes(Site site);
  void Fence(bool whole_device);
  // The thread has read memory in a way that sees other threads' signals.
  void NoteAtomicRead() { block_->history.atomic_read = ++simulator_.now; }
  // It may be waiting for one, so now and then the others get to run.
  void Poll(const void* code);
  [[noreturn]] void Fail(const std::string& what, Site site);
  [[noreturn]] void Abandon();

 private:
  struct Thread {
    Fibers::Fiber* fiber = nullptr;  // Until it starts and after it exits, none.
    uint3 index = {};
    uint32_t polls = 0;
    // Of the warp function that it is in.
    uint32_t mask = 0;
    int source = 0;
    uint64_t value = 0;
    Fold fold = nullptr;
    Site site = {};
    Exchanged result = {};
  };

  // Each is a set of lanes. Those that are alive and in no other set wait at a barrier.
  struct Warp {
    uint32_t alive = 0;
    uint32_t ready = 0;
    uint32_t waiting = 0;     // In a warp function.
    uint32_t converging = 0;  // In __activemask.
    uint32_t polling = 0;
  };

  struct Block {
    uint3 index = {};
    std::vector<Thread> threads;
    std::array<Warp, warpSize> warps;
    uint32_t ready_warps = 0;
    uint32_t polling_warps = 0;
    uint64_t changes_seen = 0;  // The checker's count when its polling lanes last got to run.

    size_t at_barrier = 0;
    Site barrier = {};
    bool at_grid_barrier = false;
    int votes = 0;
    int counted_votes = 0;

    BlockHistory history;
    SharedMemory::Saved shared;  // While it is put aside.
  };
  using Blocks = std::list<Block>;

  Warp& warp() { return block_->warps[warp_]; }
  Thread& ThreadAt(int lane) { return block_->threads[warp_ * warpSize + lane]; }
  // Completes the warp function with this mask, if all of its lanes have come.
  void TryExchange(uint32_t mask);
  void Converge();
  void ReleaseBarrier(Block& block);

  // Makes the next thread the running one. False when the grid is done.
  bool Advance();
  bool AdvanceWarp();
  bool AdvanceBlock();
  void BeginBlock();
  void Resume(Blocks::iterator block);
  void PutAside();
  void Wait();
  [[noreturn]] void FailStuckWarp();

  const Grid& grid_;
  Simulator& simulator_;
  Fibers& fibers_;
  size_t block_size_;
  Order order_;
  Checker checker_;

  Blocks resident_;
  Blocks spare_;
  Block* block_ = nullptr;  // Null between blocks.
  int warp_ = 0;
  int lane_ = 0;
  uint64_t exits_ = 0;
  uint64_t idle_polls_ = 0;  // Since `events_seen_`, the count of changes and exits, last grew.
  uint64_t events_seen_ = 0;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_SCHEDULER_H_
