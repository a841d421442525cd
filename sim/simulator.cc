// Calls, errors and launches.
#include "sim/simulator.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "assay/internal/boundary.h"
#include "sim/gpu.h"
#include "sim/scheduler.h"
#include "sim/wording.h"

namespace assay::sim {
namespace {

// More than any GPU has, so that a grid of a fixed size is refused only if none could hold it.
constexpr uint64_t kMostMultiprocessors = 192;

bool Within(dim3 size, dim3 limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

// The dynamic shared memory that a kernel may ask for, beside this much static.
size_t DynamicLimit(const void* kernel, size_t static_bytes) {
  const auto raised = simulator.shared_limits.find(kernel);
  const size_t total =
      raised == simulator.shared_limits.end() ? kDefaultSharedBytes : MaxSharedBytes();
  const size_t rest = total - std::min(total, static_bytes);
  return raised == simulator.shared_limits.end() ? rest : std::min(rest, raised->second);
}

std::string TooMuchShared(size_t dynamic_bytes, size_t limit) {
  return std::to_string(dynamic_bytes) + " bytes of dynamic shared memory; expected at most " +
         std::to_string(limit) + ", which cudaFuncSetAttribute can raise";
}

// The limit that a launch breaks, or nothing.
std::string BrokenLimit(const Grid& grid) {
  const auto& [blocks, threads, shared_bytes, stream, cooperative] = grid.configuration;
  if (!Within(blocks, kMaxGrid))
    return "a grid of " + Text(blocks) + " blocks; expected from 1x1x1 to " + Text(kMaxGrid);
  if (!Within(threads, kMaxBlock) || Count(threads) > kMaxThreads) {
    return "a block of " + Text(threads) + " threads; expected from 1x1x1 to " + Text(kMaxBlock) +
           ", and at most 1024 in all";
  }
  const size_t limit = grid.kernel == nullptr ? MaxSharedBytes() : DynamicLimit(grid.kernel, 0);
  if (shared_bytes > limit) return TooMuchShared(shared_bytes, limit);
  const int resident = 2 * BlocksPerMultiprocessor(static_cast<int>(Count(threads)), shared_bytes);
  if (cooperative && Count(blocks) > kMostMultiprocessors * resident)
    return "a cooperative grid of " + Text(blocks) + " blocks, which no GPU holds at once";
  return "";
}

// Only running it shows which static variables a kernel uses, and for some launches which kernel.
void CheckSharedTotal(const Grid& grid, size_t static_bytes) {
  const size_t limit = DynamicLimit(simulator.kernel, static_bytes);
  if (grid.configuration.shared_bytes <= limit && static_bytes <= kDefaultSharedBytes) return;
  simulator.Stop(
      kAssayDeviceError,
      "invalid launch" + At(grid.site) + ": " +
          (static_bytes > 0 ? std::to_string(static_bytes) + " bytes of static and " : "") +
          TooMuchShared(grid.configuration.shared_bytes, limit));
}

}  // namespace

// Users' own static objects may allocate, or declare shared memory.
__attribute__((init_priority(101))) Simulator simulator;

Simulator::Simulator()
    : fibers([] {
        while (true) simulator.running->Work();
      }) {
  streams.BeginCall(nullptr, now, /*idle=*/true);
}

bool Simulator::Begin(const char* name, Site site, cudaStream_t stream) {
  if (running != nullptr) Absent("a launch or a copy from device code", site);
  global.AddBuffers(call);
  if (failure.ok()) streams.Begin({name, site, stream, ++now});
  return failure.ok();
}

cudaError_t Simulator::Refuse(cudaError_t code, std::string why) {
  description = std::move(why);
  return pending = described = code;
}

void Simulator::NoteRace(std::string text) {
  race = std::move(text);
  Note(race);
  if (call.debugged != 0) std::raise(SIGTRAP);
}

void Simulator::Stop(int32_t status, std::string message) {
  // The poison that a race has read may be what went wrong.
  if (failure.ok() && !race.empty() && status != kAssayUnavailable) failure = {kAssayRace, race};
  if (failure.ok()) failure = {status, std::move(message)};
  if (call.debugged != 0) {
    std::fprintf(stderr, "assay: %s\n", failure.message().c_str());
    std::raise(SIGTRAP);
  }
  if (running != nullptr) running->Abandon();
  throw internal::Stopped{failure};
}

void BeginCall(const AssayCall& call) {
  simulator.call = {};
  std::memcpy(&simulator.call, &call, std::min(call.struct_size, sizeof call));
  simulator.failure = Ok();
  simulator.pending = cudaSuccess;
  simulator.race.clear();
  simulator.noted_unset_read = simulator.noted_absent_lane = false;
  simulator.call_began = ++simulator.now;
  // Only a call of Prepare can allocate, and the runner waits for the device around that.
  simulator.streams.BeginCall(static_cast<cudaStream_t>(call.stream), simulator.now,
                              /*idle=*/call.allocate != nullptr);
  simulator.global.BeginCall(simulator.call);
}

Status EndCall() {
  Status status = std::exchange(simulator.failure, Ok());
  const Streams::Work* unjoined = simulator.streams.FindUnjoined();
  if (status.ok() && unjoined != nullptr) {
    status = DeviceError(simulator.streams.Describe(*unjoined) +
                         ", and cuda.stream() does not wait for it; record an event after it, and "
                         "make cuda.stream() wait for that");
  }
  // Destructors may still use the runtime.
  const cudaError_t pending = simulator.pending;
  BeginCall({});
  simulator.pending = pending;
  return status;
}

void RunGrid(const Grid& grid) {
  if (!simulator.Begin("a launch", grid.site, grid.configuration.stream)) return;
  if (const std::string limit = BrokenLimit(grid); !limit.empty()) {
    simulator.Refuse(cudaErrorInvalidConfiguration,
                     "invalid launch" + At(grid.site) + ": " + limit);
    return;
  }
  simulator.shared.BeginLaunch(grid.configuration.shared_bytes, simulator.poison());
  simulator.kernel = grid.kernel;
  Scheduler scheduler(grid, simulator);
  scheduler.Run();
  if (!simulator.failure.ok()) throw internal::Stopped{simulator.failure};
  CheckSharedTotal(grid, scheduler.checker().StaticSharedBytes());
}

void Absent(const char* what, Site site) {
  const Unchecked unchecked;
  simulator.Stop(kAssayUnavailable, std::string("the simulator cannot run ") + what + At(site));
}

}  // namespace assay::sim

namespace sim = assay::sim;

cudaError_t cudaGetLastError() { return std::exchange(sim::simulator.pending, cudaSuccess); }

cudaError_t cudaPeekAtLastError() { return sim::simulator.pending; }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaSuccess) return "no error";
  return error == sim::simulator.described ? sim::simulator.description.c_str()
                                           : "an earlier error";
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (static_cast<size_t>(value) > sim::MaxSharedBytes()) {
    return sim::simulator.Refuse(cudaErrorInvalidValue,
                                 "cudaFuncSetAttribute: " + std::to_string(value) +
                                     " bytes of shared memory; expected at most " +
                                     std::to_string(sim::MaxSharedBytes()));
  }
  sim::simulator.shared_limits[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  *attributes = {};
  attributes->maxThreadsPerBlock = sim::kMaxThreads;
  attributes->numRegs = 32;
  attributes->ptxVersion = attributes->binaryVersion = assay_sim_architecture;
  attributes->maxDynamicSharedSizeBytes = static_cast<int>(sim::DynamicLimit(kernel, 0));
  return cudaSuccess;
}
