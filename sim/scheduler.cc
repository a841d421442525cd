#include "sim/scheduler.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "sim/gpu.h"
#include "sim/wording.h"

namespace assay::sim {

// What device code sees as constants. This file never reads them by their other names.
uint3 thread_index asm("assay_sim_thread");
uint3 block_index asm("assay_sim_block");
dim3 block_size asm("assay_sim_threads");
dim3 grid_size asm("assay_sim_blocks");

namespace {

// A thread makes way after this many reads that may be polls.
constexpr uint32_t kPollsInTurn = 256;
// This many, with no change to memory and no exit, are a deadlock.
constexpr uint64_t kMostIdlePolls = uint64_t{1} << 24U;
// Each stack is two mappings, and Linux allows a process 65,530.
constexpr size_t kMostResidentThreads = 24576;

uint32_t LowBits(size_t count) { return count >= 32 ? ~0U : (1U << count) - 1; }

bool SameSite(Site a, Site b) {
  return a.line == b.line && (a.file == b.file || std::strcmp(a.file, b.file) == 0);
}

}  // namespace

Scheduler::Scheduler(const Grid& grid, Simulator& owner)
    : grid_(grid),
      simulator_(owner),
      fibers_(owner.fibers),
      block_size_(Count(grid.configuration.threads)),
      order_(owner.call.schedule, Count(grid.configuration.blocks)),
      checker_(owner) {
  checker_.Allow(grid.closure, grid.closure_bytes);
}

void Scheduler::Run() {
  grid_size = grid_.configuration.blocks;
  block_size = grid_.configuration.threads;
  BeginBlock();
  AdvanceWarp();
  Advance();
  simulator_.running = this;
  fibers_.Switch(fibers_.Take());
  simulator_.running = nullptr;
  if (!simulator_.failure.ok()) fibers_.Clear();
}

void Scheduler::Work() {
  Fibers::Fiber* next = nullptr;
  while (next == nullptr) {
    ThreadAt(lane_).fiber = fibers_.current();
    ThreadAt(lane_).polls = 0;
    simulator_.in_device_code = true;
    grid_.body(grid_.closure);
    simulator_.in_device_code = false;
    checker_.Settle();
    ThreadAt(lane_).fiber = nullptr;
    ++exits_;

    // The lanes that were waiting for this one need not any more.
    warp().alive &= ~(1U << lane_);
    for (uint32_t rest = warp().waiting; rest != 0; rest &= (rest - 1) & warp().waiting) {
      TryExchange(ThreadAt(std::countr_zero(rest)).mask);
    }
    next = Advance() ? ThreadAt(lane_).fiber : fibers_.host();
  }
  fibers_.Give(fibers_.current());
  fibers_.Switch(next);
}

int Scheduler::SyncBlock(bool predicate, Site site, bool whole_grid) {
  checker_.Settle();
  Block& block = *block_;
  if (block.at_barrier++ == 0) {
    block.barrier = site;
    block.at_grid_barrier = whole_grid;
  }
  if (!SameSite(site, block.barrier))
    Fail("a barrier that not all threads reach: others wait at " + Text(block.barrier), site);
  block.votes += static_cast<int>(predicate);
  Wait();
  return block.counted_votes;
}

Exchanged Scheduler::Exchange(uint32_t mask, uint64_t value, int source, Site site, Fold fold) {
  checker_.Settle();
  if ((mask >> lane_ & 1U) == 0) {
    Fail("lane " + std::to_string(lane_) + " calls a warp function whose mask, " + Hex(mask) +
             ", leaves it out",
         site);
  }
  Thread& thread = ThreadAt(lane_);
  thread.mask = mask;
  thread.value = value;
  thread.source = source;
  thread.fold = fold;
  thread.site = site;
  warp().waiting |= 1U << lane_;
  TryExchange(mask);
  Wait();
  return thread.result;
}

uint32_t Scheduler::ActiveLanes(Site site) {
  checker_.Settle();
  Thread& thread = ThreadAt(lane_);
  thread.site = site;
  warp().converging |= 1U << lane_;
  Wait();
  return thread.result.ballot;
}

void Scheduler::Fence(bool whole_device) {
  checker_.Settle();
  block_->history.fence = ++simulator_.now;
  if (whole_device) checker_.grid().fences[block_->history.index] = simulator_.now;
}

void Scheduler::Poll(const void* code) {
  if (++ThreadAt(lane_).polls % kPollsInTurn != 0) return;
  checker_.Settle();
  const uint64_t events = checker_.changes() + exits_;
  idle_polls_ = std::exchange(events_seen_, events) == events ? idle_polls_ + kPollsInTurn : 0;
  if (idle_polls_ > kMostIdlePolls) {
    simulator_.Stop(kAssayDeviceError, "a deadlock: thread " + Text(thread_index) + " of block " +
                                           Text(block_index) + " waits at " + MarkOf(code) +
                                           " for a value that no thread is going to write");
  }
  warp().polling |= 1U << lane_;
  Wait();
}

void Scheduler::Fail(const std::string& what, Site site) {
  simulator_.Stop(kAssayDeviceError, what + " (" + Text(site) + ", thread " + Text(thread_index) +
                                         " of block " + Text(block_index) + ")");
}

void Scheduler::Abandon() {
  fibers_.Switch(fibers_.host());
  std::abort();  // Nothing switches back.
}

void Scheduler::TryExchange(uint32_t mask) {
  const uint32_t lanes = mask & warp().alive;
  if ((lanes & ~warp().waiting) != 0) return;
  const Thread& first = ThreadAt(std::countr_zero(lanes));
  LaneValues values;
  uint32_t ballot = 0;
  for (uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
    const Thread& thread = ThreadAt(std::countr_zero(rest));
    if (thread.mask != mask || thread.fold != first.fold) return;
    values[std::countr_zero(rest)] = thread.value;
    if (thread.value != 0) ballot |= rest & -rest;
  }
  if (first.fold != nullptr) first.fold(values, lanes, first.source);
  const uint64_t poison = simulator_.poison() * 0x0101010101010101U;
  for (uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
    Thread& thread = ThreadAt(std::countr_zero(rest));
    const int source = first.fold != nullptr ? std::countr_zero(rest) : thread.source;
    const bool present = (lanes >> source & 1U) != 0;
    thread.result = {present ? values[source] : poison, ballot};
    if (present || std::exchange(simulator_.noted_absent_lane, true)) continue;
    Note("a shuffle" + At(thread.site) + " reads lane " + std::to_string(source) +
         ", which takes no part in it, so the value is undefined");
  }
  block_->history.MeetInWarp(warp_, mask, ++simulator_.now);
  warp().waiting &= ~lanes;
  warp().ready |= lanes;
}

// The earliest line goes first, so that lanes that took a branch catch up with those that did not.
void Scheduler::Converge() {
  Site earliest = ThreadAt(std::countr_zero(warp().converging)).site;
  for (uint32_t rest = warp().converging; rest != 0; rest &= rest - 1) {
    const Site site = ThreadAt(std::countr_zero(rest)).site;
    if (site.line < earliest.line) earliest = site;
  }
  for (uint32_t rest = warp().converging; rest != 0; rest &= rest - 1) {
    if (SameSite(ThreadAt(std::countr_zero(rest)).site, earliest)) warp().ready |= rest & -rest;
  }
  for (uint32_t rest = warp().ready; rest != 0; rest &= rest - 1)
    ThreadAt(std::countr_zero(rest)).result.ballot = warp().ready;
  warp().converging &= ~warp().ready;
}

void Scheduler::ReleaseBarrier(Block& block) {
  block.at_barrier = 0;
  block.at_grid_barrier = false;
  block.counted_votes = std::exchange(block.votes, 0);
  block.history.barrier = ++simulator_.now;
  for (size_t i = 0; i * warpSize < block_size_; ++i) {
    block.warps[i].ready = block.warps[i].alive;
    if (block.warps[i].alive != 0) block.ready_warps |= 1U << i;
  }
}

inline bool Scheduler::Advance() {
  if (warp().ready == 0 && !AdvanceWarp()) return false;
  lane_ = order_.Pick(warp().ready);
  warp().ready &= ~(1U << lane_);
  thread_index = ThreadAt(lane_).index;
  checker_.SetThread(block_->history, warp_ * warpSize + lane_);
  return true;
}

bool Scheduler::AdvanceWarp() {
  if (warp().converging != 0) {
    Converge();
    return true;
  }
  if (warp().polling != 0) {
    block_->polling_warps |= 1U << warp_;
  } else if (warp().waiting != 0) {
    FailStuckWarp();
  }
  if (block_->ready_warps == 0) {
    const bool only_barrier = block_->polling_warps == 0 && block_->at_barrier > 0;
    if (only_barrier && !block_->at_grid_barrier) {
      ReleaseBarrier(*block_);
    } else if (!AdvanceBlock()) {
      return false;
    }
  }
  warp_ = order_.Pick(block_->ready_warps);
  block_->ready_warps &= ~(1U << warp_);
  return true;
}

// The current block is done, or waits.
bool Scheduler::AdvanceBlock() {
  const bool polls = block_->polling_warps != 0;
  const auto current = std::ranges::find(resident_, block_, [](Block& block) { return &block; });
  if (polls || block_->at_barrier > 0) {
    resident_.splice(resident_.end(), resident_, current);
  } else {
    spare_.splice(spare_.end(), resident_, current);
    block_ = nullptr;
    simulator_.NoteProgress();
  }

  const auto may_go_on = std::ranges::find_if(resident_, [&](const Block& block) {
    return block.ready_warps != 0 ||
           (block.polling_warps != 0 && block.changes_seen != checker_.changes());
  });
  const auto polling =
      std::ranges::find_if(resident_, [](const Block& block) { return block.polling_warps != 0; });
  const bool has_room = (resident_.size() + 1) * block_size_ <= kMostResidentThreads;
  if (may_go_on != resident_.end()) {
    Resume(may_go_on);
  } else if (!order_.done() && has_room) {
    if (polls) order_.GoForward();
    BeginBlock();
  } else if (!order_.done() && (polling == resident_.end() || idle_polls_ > kMostIdlePolls / 2)) {
    Absent(("a grid in which over " + std::to_string(kMostResidentThreads) +
            " threads wait for other blocks")
               .c_str(),
           grid_.site);
  } else if (polling != resident_.end()) {
    Resume(polling);
  } else if (!resident_.empty()) {
    checker_.grid().barrier = ++simulator_.now;
    for (Block& block : resident_) ReleaseBarrier(block);
    Resume(resident_.begin());
  }
  return block_ != nullptr;
}

void Scheduler::PutAside() {
  if (block_ != nullptr) block_->shared = simulator_.shared.Save();
}

void Scheduler::BeginBlock() {
  PutAside();
  fibers_.Reserve((resident_.size() + 1) * block_size_ + 1);
  if (spare_.empty()) {
    std::vector<Thread>& threads = spare_.emplace_back().threads;
    threads.resize(block_size_);
    for (size_t i = 0; i < block_size_; ++i) threads[i].index = Unflatten(i, block_size);
  }
  resident_.splice(resident_.end(), spare_, spare_.begin());
  block_ = &resident_.back();
  const uint64_t number = order_.NextBlock();
  block_index = block_->index = Unflatten(number, grid_size);
  block_->history.index = static_cast<uint32_t>(number);
  block_->history.began = ++simulator_.now;
  block_->changes_seen = checker_.changes();
  for (size_t first = 0; first < block_size_; first += warpSize)
    block_->warps[first / warpSize].alive = LowBits(block_size_ - first);
  ReleaseBarrier(*block_);
  simulator_.shared.Poison();
}

void Scheduler::Resume(Blocks::iterator block) {
  if (&*block != block_) {
    PutAside();
    block_ = &*block;
    block_index = block->index;
    simulator_.shared.Restore(block->shared);
  }
  block->changes_seen = checker_.changes();
  block->ready_warps |= std::exchange(block->polling_warps, 0);
  for (Warp& each : block->warps) each.ready |= std::exchange(each.polling, 0);
}

inline void Scheduler::Wait() {
  Advance();
  Fibers::Fiber* next = ThreadAt(lane_).fiber;
  fibers_.Switch(next != nullptr ? next : fibers_.Take());
}

void Scheduler::FailStuckWarp() {
  const Thread& thread = ThreadAt(std::countr_zero(warp().waiting));
  uint32_t absent = thread.mask & warp().alive;
  for (uint32_t rest = warp().waiting; rest != 0; rest &= rest - 1) {
    const Thread& other = ThreadAt(std::countr_zero(rest));
    if (other.mask == thread.mask && other.fold == thread.fold) absent &= ~(rest & -rest);
  }
  thread_index = thread.index;
  Fail("a warp function that not all lanes reach: its mask is " + Hex(thread.mask) +
           ", but lanes " + Hex(absent) + " wait elsewhere",
       thread.site);
}

}  // namespace assay::sim
