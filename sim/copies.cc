// The runtime's functions that allocate, set and copy memory.
#include <cstring>

#include "sim/checker.h"
#include "sim/simulator.h"
#include "sim/wording.h"

namespace assay::sim {
namespace {

cudaError_t Allocate(void** memory, size_t bytes, Region::Space space) {
  if (simulator.running != nullptr) Absent("cudaMalloc in device code", {});
  *memory = simulator.global.Allocate(bytes, space, simulator.poison());
  if (*memory != nullptr) return cudaSuccess;
  return simulator.Refuse(cudaErrorMemoryAllocation,
                          "cudaMalloc: no room for " + std::to_string(bytes) + " bytes");
}

// `waits` says that the function is not asynchronous.
cudaError_t CopyRows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                     size_t height, cudaStream_t stream, bool waits, Site site) {
  if (width == 0 || height == 0) return cudaSuccess;
  if (!simulator.Begin("a copy", site, stream)) return cudaErrorLaunchFailure;
  Checker checker(simulator);
  for (size_t row = 0; row < height; ++row) {
    void* row_to = static_cast<char*>(to) + row * to_pitch;
    const void* row_from = static_cast<const char*>(from) + row * from_pitch;
    const Region* source = checker.Copy(row_from, width, /*writes=*/false);
    const Region* target = checker.Copy(row_to, width, /*writes=*/true);
    std::memmove(row_to, row_from, width);
    // The host always waits for a copy into its ordinary memory, and never for one on the device.
    const auto on_host = [](const Region* region) {
      return region == nullptr || region->space == Region::Space::kPinned;
    };
    if (target == nullptr ? source != nullptr || waits
                          : waits && (on_host(source) || on_host(target)))
      cudaStreamSynchronize(stream);
  }
  return cudaSuccess;
}

}  // namespace

void* InSymbol(const volatile void* symbol, size_t size, size_t offset, size_t bytes, Site site) {
  if (offset <= size && bytes <= size - offset)
    return static_cast<char*>(const_cast<void*>(symbol)) + offset;
  simulator.Stop(kAssayOutOfBounds, "a copy" + At(site) + " reaches byte " +
                                        std::to_string(offset + bytes - 1) +
                                        " of a symbol that has " + std::to_string(size));
}

}  // namespace assay::sim

namespace sim = assay::sim;

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return sim::Allocate(memory, bytes, sim::Region::Space::kGlobal);
}

cudaError_t cudaMallocHost(void** memory, size_t bytes, unsigned /*flags*/) {
  return sim::Allocate(memory, bytes, sim::Region::Space::kPinned);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t /*stream*/) {
  if (memory == nullptr || sim::simulator.global.Free(memory)) return cudaSuccess;
  return sim::simulator.Refuse(cudaErrorInvalidValue,
                               "cudaFree: the address is not from cudaMalloc, or was freed before");
}

cudaError_t cudaFree(void* memory) {
  if (memory != nullptr) cudaDeviceSynchronize();
  return cudaFreeAsync(memory, nullptr);
}

cudaError_t cudaMemset2DAsync(void* memory, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream, sim::Site site) {
  if (width == 0 || height == 0) return cudaSuccess;
  if (!sim::simulator.Begin("a memset", site, stream)) return cudaErrorLaunchFailure;
  sim::Checker checker(sim::simulator);
  for (size_t row = 0; row < height; ++row) {
    void* start = static_cast<char*>(memory) + row * pitch;
    checker.Copy(start, width, /*writes=*/true);
    std::memset(start, value, width);
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind /*kind*/,
                              cudaStream_t stream, sim::Site site) {
  return sim::CopyRows(to, to_pitch, from, from_pitch, width, height, stream, false, site);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind /*kind*/, sim::Site site) {
  return sim::CopyRows(to, to_pitch, from, from_pitch, width, height, nullptr, true, site);
}
