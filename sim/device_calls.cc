// What device code calls by name: barriers, warp functions, atomics and shared memory.
#include <unwind.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "sim/scheduler.h"
#include "sim/wording.h"

namespace assay::sim {
namespace {

// A __host__ __device__ function sees __CUDA_ARCH__ on the host too, so it may get here from there.
Scheduler& Running(Site site = {}) {
  if (simulator.running == nullptr) Absent("device code on the host", site);
  return *simulator.running;
}

void FoldMatches(Scheduler::LaneValues& values, uint32_t lanes, int /*argument*/) {
  const Scheduler::LaneValues given = values;
  for (uint32_t own = lanes; own != 0; own &= own - 1) {
    uint32_t same = 0;
    for (uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
      if (given[std::countr_zero(rest)] == given[std::countr_zero(own)]) same |= rest & -rest;
    }
    values[std::countr_zero(own)] = same;
  }
}

int64_t Combine(Reduction reduction, int64_t a, int64_t b) {
  switch (reduction) {
    case Reduction::kSum:
      return a + b;
    case Reduction::kLeast:
      return std::min(a, b);
    case Reduction::kMost:
      return std::max(a, b);
    case Reduction::kAnd:
      return a & b;
    case Reduction::kOr:
      return a | b;
    default:
      return a ^ b;
  }
}

void FoldReduction(Scheduler::LaneValues& values, uint32_t lanes, int reduction) {
  auto total = static_cast<int64_t>(values[std::countr_zero(lanes)]);
  for (uint32_t rest = lanes & (lanes - 1); rest != 0; rest &= rest - 1) {
    total = Combine(static_cast<Reduction>(reduction), total,
                    static_cast<int64_t>(values[std::countr_zero(rest)]));
  }
  values.fill(total);
}

}  // namespace

void* NewShared(const char* name, size_t bytes) {
  const Unchecked unchecked;
  return simulator.shared.New(name, bytes, /*always=*/simulator.running == nullptr);
}

void* DynamicShared() {
  const Unchecked unchecked;
  return simulator.shared.dynamic();
}

void Announce(const volatile void* variable) {
  const Unchecked unchecked;
  if (simulator.running != nullptr)
    simulator.shared.Announce(reinterpret_cast<uintptr_t>(variable));
}

void EnterKernel() {
  const Unchecked unchecked;
  if (simulator.running != nullptr && simulator.kernel == nullptr)
    simulator.kernel = _Unwind_FindEnclosingFunction(__builtin_return_address(0));
}

int Lane() { return Running().lane(); }

void CheckLaunchBounds(int most_threads, Site site) {
  const Unchecked unchecked;
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  if (most_threads <= 0 || threads <= static_cast<unsigned>(most_threads)) return;
  simulator.Stop(kAssayDeviceError, "invalid launch" + At(Running().grid().site) + ": a block of " +
                                        std::to_string(threads) + " threads; __launch_bounds__" +
                                        At(site) + " allows " + std::to_string(most_threads));
}

int SyncBlock(bool predicate, Site site) {
  const Unchecked unchecked;
  return Running(site).SyncBlock(predicate, site, false);
}

void SyncGrid(Site site) {
  const Unchecked unchecked;
  if (!Running(site).grid().configuration.cooperative)
    Trap("a barrier of the whole grid needs cudaLaunchCooperativeKernel", site);
  Running(site).SyncBlock(false, site, true);
}

void Fence(bool whole_device) {
  const Unchecked unchecked;
  if (simulator.running != nullptr) simulator.running->Fence(whole_device);
}

Exchanged Exchange(uint32_t mask, uint64_t value, int source, Site site) {
  const Unchecked unchecked;
  return Running(site).Exchange(mask, value, source, site);
}

uint32_t Match(uint32_t mask, uint64_t value, Site site) {
  const Unchecked unchecked;
  return static_cast<uint32_t>(Running(site).Exchange(mask, value, 0, site, FoldMatches).value);
}

int64_t Reduce(uint32_t mask, int64_t value, Reduction reduction, Site site) {
  const Unchecked unchecked;
  return static_cast<int64_t>(
      Running(site).Exchange(mask, value, static_cast<int>(reduction), site, FoldReduction).value);
}

uint32_t ActiveLanes(Site site) {
  const Unchecked unchecked;
  return Running(site).ActiveLanes(site);
}

uint64_t BeginAtomic(const volatile void* address, size_t bytes, bool adds_floats, bool for_block) {
  const Unchecked unchecked;
  const auto at = reinterpret_cast<uintptr_t>(address);
  if (simulator.running != nullptr && !simulator.fibers.OnCurrentStack(at)) {
    Checker& checker = simulator.running->checker();
    checker.Write(at, bytes,
                  for_block     ? Access::kBlockAtomic
                  : adds_floats ? Access::kFloatSum
                                : Access::kAtomic,
                  __builtin_return_address(0));
    if (at % bytes != 0) {
      simulator.Stop(kAssayDeviceError, "misaligned address: an atomic on " +
                                            std::to_string(bytes) + " bytes at " +
                                            MarkOf(__builtin_return_address(0)));
    }
  }
  uint64_t value = 0;
  std::memcpy(&value, const_cast<const void*>(address), bytes);
  return value;
}

void EndAtomic(volatile void* address, size_t bytes, uint64_t value, bool adds_floats) {
  const Unchecked unchecked;
  const bool same = std::memcmp(const_cast<void*>(address), &value, bytes) == 0;
  std::memcpy(const_cast<void*>(address), &value, bytes);
  if (simulator.running == nullptr) return;
  simulator.running->checker().Settle();
  if (adds_floats) return;
  simulator.running->NoteAtomicRead();
  if (same) simulator.running->Poll(__builtin_return_address(0));
}

void Trap(const char* what, Site site) {
  const Unchecked unchecked;
  Running(site).Fail(what, site);
}

}  // namespace assay::sim
