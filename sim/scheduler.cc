#include "sim/scheduler.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace assay::sim {
namespace {

uint32_t LowBits(size_t count) { return count >= 32 ? ~0U : (1U << count) - 1; }

uint3 Unflatten(uint64_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

std::string Text(uint3 index) {
  return "(" + std::to_string(index.x) + "," + std::to_string(index.y) + "," +
         std::to_string(index.z) + ")";
}

std::string Text(Site site) {
  const char* slash = std::strrchr(site.file, '/');
  return (slash != nullptr ? slash + 1 : site.file) + (":" + std::to_string(site.line));
}

std::string Hex(uint32_t mask) {
  std::array<char, 16> text = {};
  std::snprintf(text.data(), text.size(), "0x%08x", mask);
  return text.data();
}

bool Same(Site a, Site b) {
  return a.line == b.line && (a.file == b.file || std::strcmp(a.file, b.file) == 0);
}

}  // namespace

Scheduler::Scheduler(const Grid& grid, uint64_t schedule, Fibers& fibers)
    : grid_(grid),
      fibers_(fibers),
      blocks_left_(uint64_t{grid.blocks.x} * grid.blocks.y * grid.blocks.z),
      order_(schedule, blocks_left_),
      shared_(grid.shared_bytes, order_.poison()),
      threads_(size_t{grid.threads.x} * grid.threads.y * grid.threads.z),
      all_warps_(LowBits((threads_.size() + warpSize - 1) / warpSize)) {
  for (size_t i = 0; i < threads_.size(); ++i) threads_[i].index = Unflatten(i, grid.threads);
}

std::string Scheduler::Run() {
  gridDim = grid_.blocks;
  blockDim = grid_.threads;
  Advance();
  fibers_.Switch(fibers_.Take());
  if (!error_.empty()) {
    fibers_.Clear();
  } else if (const std::optional<ptrdiff_t> offset = shared_.Overrun()) {
    error_ = "a block wrote byte " + std::to_string(*offset) +
             " of its dynamic shared memory, but the launch asked for " +
             std::to_string(grid_.shared_bytes) + " bytes";
  }
  return error_;
}

void Scheduler::Work() {
  Fibers::Fiber* next = nullptr;
  while (next == nullptr) {
    ThreadAt(lane_).fiber = fibers_.current();
    grid_.body(grid_.closure);
    ThreadAt(lane_).fiber = nullptr;

    // The lanes that were waiting for this one need not any more.
    Warp& warp = warps_[warp_];
    warp.alive &= ~(1U << lane_);
    for (uint32_t rest = warp.waiting; rest != 0; rest &= (rest - 1) & warp.waiting) {
      TryExchange(ThreadAt(std::countr_zero(rest)).mask);
    }
    next = Advance() ? ThreadAt(lane_).fiber : fibers_.host();
  }
  fibers_.Give(fibers_.current());
  fibers_.Switch(next);
}

int Scheduler::SyncBlock(bool predicate, Site site) {
  if (at_barrier_++ == 0) barrier_ = site;
  if (!Same(site, barrier_)) {
    Fail("a barrier that not all threads reach: others wait at " + Text(barrier_), site);
  }
  votes_ += static_cast<int>(predicate);
  Wait();
  return counted_votes_;
}

Exchanged Scheduler::Exchange(uint32_t mask, uint64_t value, int source, Site site) {
  if ((mask >> lane_ & 1U) == 0) {
    Fail("lane " + std::to_string(lane_) + " calls a warp function whose mask, " + Hex(mask) +
             ", leaves it out",
         site);
  }
  Thread& thread = ThreadAt(lane_);
  thread.mask = mask;
  thread.value = value;
  thread.source = source;
  thread.site = site;
  warps_[warp_].waiting |= 1U << lane_;
  TryExchange(mask);
  Wait();
  return thread.result;
}

void Scheduler::Fail(const std::string& what, Site site) {
  error_ = what + " (" + Text(site) + ", thread " + Text(threadIdx) + " of block " +
           Text(blockIdx) + ")";
  fibers_.Switch(fibers_.host());
  std::abort();  // Nothing switches back.
}

void Scheduler::BeginBlock() {
  --blocks_left_;
  blockIdx = Unflatten(order_.NextBlock(), grid_.blocks);
  shared_.BeginBlock();
  for (size_t first = 0; first < threads_.size(); first += warpSize) {
    warps_[first / warpSize].alive = LowBits(threads_.size() - first);
  }
}

void Scheduler::TryExchange(uint32_t mask) {
  Warp& warp = warps_[warp_];
  const uint32_t lanes = mask & warp.alive;
  if ((lanes & ~warp.waiting) != 0) return;
  uint32_t ballot = 0;
  for (uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
    const Thread& thread = ThreadAt(std::countr_zero(rest));
    if (thread.mask != mask) return;
    if (thread.value != 0) ballot |= rest & -rest;
  }
  const uint64_t poison = order_.poison() * 0x0101010101010101U;
  for (uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
    Thread& thread = ThreadAt(std::countr_zero(rest));
    const bool present = (lanes >> thread.source & 1U) != 0;
    thread.result = {present ? ThreadAt(thread.source).value : poison, ballot};
  }
  warp.waiting &= ~lanes;
  warp.ready |= lanes;
}

inline bool Scheduler::Advance() {
  if (warps_[warp_].ready == 0 && !AdvanceWarp()) return false;
  lane_ = order_.Pick(warps_[warp_].ready);
  warps_[warp_].ready &= ~(1U << lane_);
  threadIdx = ThreadAt(lane_).index;
  return true;
}

bool Scheduler::AdvanceWarp() {
  if (warps_[warp_].waiting != 0) FailStuckWarp();
  if (ready_warps_ == 0) {
    if (at_barrier_ == 0) {
      if (blocks_left_ == 0) return false;
      BeginBlock();
    } else if (at_barrier_ < threads_.size()) {
      threadIdx = std::ranges::find_if(threads_, &Thread::fiber)->index;
      Fail("a barrier that not all threads reach: " + std::to_string(at_barrier_) + " of " +
               std::to_string(threads_.size()) + " wait there, and the others have returned",
           barrier_);
    }
    at_barrier_ = 0;
    counted_votes_ = std::exchange(votes_, 0);
    ready_warps_ = all_warps_;
  }
  warp_ = order_.Pick(ready_warps_);
  ready_warps_ &= ~(1U << warp_);
  warps_[warp_].ready = warps_[warp_].alive;
  return true;
}

inline void Scheduler::Wait() {
  Advance();
  Fibers::Fiber* next = ThreadAt(lane_).fiber;
  fibers_.Switch(next != nullptr ? next : fibers_.Take());
}

void Scheduler::FailStuckWarp() {
  const Warp& warp = warps_[warp_];
  const Thread& thread = ThreadAt(std::countr_zero(warp.waiting));
  uint32_t absent = thread.mask & warp.alive;
  for (uint32_t rest = warp.waiting; rest != 0; rest &= rest - 1) {
    if (ThreadAt(std::countr_zero(rest)).mask == thread.mask) absent &= ~(rest & -rest);
  }
  threadIdx = thread.index;
  Fail("a warp function that not all lanes reach: its mask is " + Hex(thread.mask) +
           ", but lanes " + Hex(absent) + " wait elsewhere",
       thread.site);
}

}  // namespace assay::sim
