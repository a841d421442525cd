// The simulator's side of the CUDA runtime: launch limits, errors, memory and attributes.
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "assay/sim/cuda_runtime.h"
#include "sim/fibers.h"
#include "sim/scheduler.h"

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace assay::sim {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kDefaultSharedBytes = 48 << 10;
constexpr int kMaxSharedBytes = 227 << 10;  // An H100's.
// Few, so that a grid sized by this has to loop.
constexpr int kMultiprocessors = 4;

void Work();

struct Runtime {
  uint64_t schedule = 0;
  cudaStream_t stream = nullptr;
  std::map<const void*, int> shared_limits;
  Fibers fibers{&Work};
  Scheduler* running = nullptr;

  cudaError_t pending = cudaSuccess;
  cudaError_t described = cudaSuccess;
  std::string description;
};

// CUDA's interface has no handle to hang this on.
Runtime runtime;

void Work() {
  while (true) runtime.running->Work();
}

// As on a GPU, fetching an error does not clear it when it came from device code.
cudaError_t StickyError() {
  return runtime.pending == cudaErrorLaunchFailure ? runtime.pending : cudaSuccess;
}

cudaError_t Report(cudaError_t error, std::string description) {
  if (StickyError() == cudaSuccess) {
    runtime.pending = runtime.described = error;
    runtime.description = std::move(description);
  }
  return runtime.pending;
}

// Whether work may go on `stream` now.
cudaError_t Admit(const std::string& work, cudaStream_t stream) {
  if (stream == runtime.stream) return StickyError();
  return Report(cudaErrorLaunchFailure,
                work + " is on " + (stream == nullptr ? "the default stream" : "another stream") +
                    ", which does not wait for the inputs; pass cuda.stream()" +
                    (stream == nullptr ? ", or declare the trait default_stream" : ""));
}

std::string Text(dim3 size) {
  return std::to_string(size.x) + "x" + std::to_string(size.y) + "x" + std::to_string(size.z);
}

bool Within(dim3 size, dim3 limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

// The limit that a launch breaks, or nothing.
std::string BrokenLimit(const Grid& grid) {
  constexpr dim3 kGrid(INT32_MAX, 65535, 65535);
  constexpr dim3 kBlock(kMaxThreads, kMaxThreads, 64);
  if (!Within(grid.blocks, kGrid)) {
    return "a grid of " + Text(grid.blocks) + " blocks; expected from 1x1x1 to " + Text(kGrid);
  }
  if (!Within(grid.threads, kBlock) ||
      grid.threads.x * grid.threads.y * grid.threads.z > kMaxThreads) {
    return "a block of " + Text(grid.threads) + " threads; expected from 1x1x1 to " + Text(kBlock) +
           ", and at most 1024 in all";
  }
  const auto raised = runtime.shared_limits.find(grid.kernel);
  const size_t limit = raised == runtime.shared_limits.end() ? kDefaultSharedBytes : raised->second;
  if (grid.shared_bytes > limit) {
    return std::to_string(grid.shared_bytes) +
           " bytes of dynamic shared memory; expected at most " + std::to_string(limit) +
           ", which cudaFuncSetAttribute can raise";
  }
  return "";
}

}  // namespace

void BeginCall(uint64_t schedule, cudaStream_t stream) {
  runtime.schedule = schedule;
  runtime.stream = stream;
  runtime.pending = cudaSuccess;
}

void RunGrid(const Grid& grid) {
  if (runtime.running != nullptr)
    Trap("the simulator cannot launch from device code", Site::Here());
  if (Admit("a launch", grid.stream) != cudaSuccess) return;
  if (const std::string limit = BrokenLimit(grid); !limit.empty()) {
    Report(cudaErrorInvalidConfiguration, "invalid launch: " + limit);
    return;
  }
  runtime.fibers.Reserve(size_t{grid.threads.x} * grid.threads.y * grid.threads.z);
  Scheduler scheduler(grid, runtime.schedule, runtime.fibers);
  runtime.running = &scheduler;
  std::string error = scheduler.Run();
  runtime.running = nullptr;
  if (!error.empty()) Report(cudaErrorLaunchFailure, std::move(error));
}

void* DynamicShared() { return runtime.running->dynamic_shared(); }

int Lane() { return runtime.running->lane(); }

int SyncBlock(bool predicate, Site site) { return runtime.running->SyncBlock(predicate, site); }

Exchanged Exchange(uint32_t mask, uint64_t value, int source, Site site) {
  return runtime.running->Exchange(mask, value, source, site);
}

void Trap(const char* what, Site site) { runtime.running->Fail(what, site); }

// What g++ and clang++ pass to the function below.
struct AlignmentCheck {
  const char* file;
  uint32_t line;
  uint32_t column;
  const void* type;
  uint8_t log_alignment;
};

// Code built with -fsanitize=alignment calls this before an access through a misaligned pointer.
// Host code is free to make one, and so is a thread in its own arrays, which a GPU keeps in
// registers.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the compiler's name for it.
extern "C" void __ubsan_handle_type_mismatch_v1(void* data, void* address) {
  if (runtime.running == nullptr || runtime.fibers.OnCurrentStack(address)) return;
  const auto& check = *static_cast<const AlignmentCheck*>(data);
  const uintptr_t alignment = uintptr_t{1} << check.log_alignment;
  runtime.running->Fail("misaligned address: an access that needs a multiple of " +
                            std::to_string(alignment) + " bytes is " +
                            std::to_string(reinterpret_cast<uintptr_t>(address) % alignment) +
                            " past one",
                        {check.file, static_cast<int>(check.line)});
}

}  // namespace assay::sim

namespace sim = assay::sim;

cudaError_t cudaGetLastError() { return std::exchange(sim::runtime.pending, sim::StickyError()); }

cudaError_t cudaPeekAtLastError() { return sim::runtime.pending; }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaSuccess) return "no error";
  return error == sim::runtime.described ? sim::runtime.description.c_str() : "an earlier error";
}

cudaError_t cudaDeviceSynchronize() { return sim::StickyError(); }

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return sim::StickyError(); }

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  for (const auto& [known, answer] :
       {std::pair{cudaDevAttrMaxThreadsPerBlock, sim::kMaxThreads},
        {cudaDevAttrMaxSharedMemoryPerBlock, sim::kDefaultSharedBytes},
        {cudaDevAttrWarpSize, warpSize},
        {cudaDevAttrMultiProcessorCount, sim::kMultiprocessors},
        {cudaDevAttrMaxThreadsPerMultiProcessor, 2 * sim::kMaxThreads},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, sim::kMaxSharedBytes}}) {
    if (attribute != known) continue;
    *value = answer;
    return cudaSuccess;
  }
  return sim::Report(cudaErrorInvalidValue,
                     "the simulator has no device attribute " + std::to_string(attribute));
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int value) {
  if (value < 0 || value > sim::kMaxSharedBytes) {
    return sim::Report(cudaErrorInvalidValue, "cudaFuncSetAttribute: " + std::to_string(value) +
                                                  " bytes of shared memory; expected at most " +
                                                  std::to_string(sim::kMaxSharedBytes));
  }
  sim::runtime.shared_limits[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (posix_memalign(memory, 256, bytes) != 0) {
    return sim::Report(cudaErrorMemoryAllocation,
                       "cudaMalloc: no room for " + std::to_string(bytes) + " bytes");
  }
  std::memset(*memory, sim::Order(sim::runtime.schedule, 1).poison(), bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  const cudaError_t error = sim::Admit("cudaMemsetAsync", stream);
  if (error == cudaSuccess && bytes != 0) std::memset(memory, value, bytes);
  return error;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  const cudaError_t error = sim::Admit("cudaMemcpyAsync", stream);
  if (error == cudaSuccess && bytes != 0) std::memmove(to, from, bytes);
  return error;
}
