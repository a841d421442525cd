#include "sim/gpu.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "assay/sim/cuda_runtime.h"
#include "sim/simulator.h"

namespace assay::sim {
namespace {

constexpr int kMaxBlocksPerMultiprocessor = 16;

// Large GPUs for data centres, as against those made for graphics.
bool IsLarge() {
  return assay_sim_architecture / 10 == 10 || assay_sim_architecture == 70 ||
         assay_sim_architecture == 80 || assay_sim_architecture == 90;
}

int ThreadsPerMultiprocessor() {
  if (assay_sim_architecture == 75) return 1024;
  return IsLarge() || assay_sim_architecture < 70 ? 2048 : 1536;
}

cudaDeviceProp Properties() {
  cudaDeviceProp gpu = {};
  std::snprintf(gpu.name, sizeof gpu.name, "CUDA simulator");
  gpu.totalGlobalMem = size_t{16} << 30U;
  gpu.totalConstMem = size_t{64} << 10U;
  gpu.sharedMemPerBlock = kDefaultSharedBytes;
  gpu.sharedMemPerBlockOptin = MaxSharedBytes();
  gpu.reservedSharedMemPerBlock = assay_sim_architecture >= 80 ? 1024 : 0;
  gpu.sharedMemPerMultiprocessor = MaxSharedBytes() + gpu.reservedSharedMemPerBlock;
  gpu.major = assay_sim_architecture / 10;
  gpu.minor = assay_sim_architecture % 10;
  gpu.warpSize = warpSize;
  gpu.multiProcessorCount = kMultiprocessors;
  gpu.maxThreadsPerBlock = kMaxThreads;
  gpu.maxThreadsPerMultiProcessor = ThreadsPerMultiprocessor();
  gpu.maxBlocksPerMultiProcessor = kMaxBlocksPerMultiprocessor;
  std::ranges::copy(std::array{kMaxBlock.x, kMaxBlock.y, kMaxBlock.z}, gpu.maxThreadsDim);
  std::ranges::copy(std::array{kMaxGrid.x, kMaxGrid.y, kMaxGrid.z}, gpu.maxGridSize);
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = 64 << 10;
  gpu.l2CacheSize = 4 << 20;
  gpu.clockRate = gpu.memoryClockRate = 1000000;
  gpu.memoryBusWidth = 256;
  gpu.canMapHostMemory = gpu.concurrentKernels = gpu.unifiedAddressing = gpu.managedMemory = 1;
  gpu.cooperativeLaunch = 1;
  return gpu;
}

}  // namespace

size_t MaxSharedBytes() {
  const int architecture = assay_sim_architecture;
  if (architecture < 70) return kDefaultSharedBytes;
  if (architecture < 80) return size_t{architecture == 75 ? 64U : 96U} << 10U;
  if (architecture == 80 || architecture == 87) return size_t{163} << 10U;
  return size_t{IsLarge() || architecture == 110 ? 227U : 99U} << 10U;
}

int BlocksPerMultiprocessor(int threads, size_t shared_bytes) {
  const int warps = std::max((threads + warpSize - 1) / warpSize, 1);
  const size_t by_memory = MaxSharedBytes() / std::max<size_t>(shared_bytes, 1);
  return std::min(ThreadsPerMultiprocessor() / warpSize / warps,
                  static_cast<int>(std::min<size_t>(by_memory, kMaxBlocksPerMultiprocessor)));
}

std::string WithSimulatedGpu(const std::string& hardware) {
  constexpr std::string_view kTerm = "sm>=";
  std::string met = hardware;
  for (size_t at = met.find(kTerm); at != std::string::npos; at = met.find(kTerm, at + 1)) {
    char* end = nullptr;
    const double version = std::strtod(&met[at + kTerm.size()], &end);
    // It is written 80 or 8.0.
    if (assay_sim_architecture + 0.5 > (version < 20 ? 10 * version : version))
      met.replace(at, end - &met[at], "cuda-sim");
  }
  return met;
}

}  // namespace assay::sim

namespace sim = assay::sim;

cudaError_t cudaSetDevice(int device) {
  if (device == 0) return cudaSuccess;
  return sim::simulator.Refuse(cudaErrorInvalidDevice,
                               "device " + std::to_string(device) + "; the simulator has only 0");
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = sim::Properties();
  return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const cudaDeviceProp gpu = sim::Properties();
  const std::initializer_list<std::pair<cudaDeviceAttr, size_t>> answers = {
      {cudaDevAttrMaxThreadsPerBlock, gpu.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, gpu.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, gpu.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, gpu.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, gpu.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, gpu.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, gpu.maxGridSize[2]},
      {cudaDevAttrMaxSharedMemoryPerBlock, gpu.sharedMemPerBlock},
      {cudaDevAttrTotalConstantMemory, gpu.totalConstMem},
      {cudaDevAttrWarpSize, gpu.warpSize},
      {cudaDevAttrMaxRegistersPerBlock, gpu.regsPerBlock},
      {cudaDevAttrClockRate, gpu.clockRate},
      {cudaDevAttrMultiProcessorCount, gpu.multiProcessorCount},
      {cudaDevAttrIntegrated, gpu.integrated},
      {cudaDevAttrComputeMode, gpu.computeMode},
      {cudaDevAttrMemoryClockRate, gpu.memoryClockRate},
      {cudaDevAttrGlobalMemoryBusWidth, gpu.memoryBusWidth},
      {cudaDevAttrL2CacheSize, gpu.l2CacheSize},
      {cudaDevAttrMaxThreadsPerMultiProcessor, gpu.maxThreadsPerMultiProcessor},
      {cudaDevAttrComputeCapabilityMajor, gpu.major},
      {cudaDevAttrComputeCapabilityMinor, gpu.minor},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, gpu.sharedMemPerMultiprocessor},
      {cudaDevAttrMaxRegistersPerMultiprocessor, gpu.regsPerMultiprocessor},
      {cudaDevAttrCooperativeLaunch, gpu.cooperativeLaunch},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu.sharedMemPerBlockOptin},
      {cudaDevAttrMaxBlocksPerMultiprocessor, gpu.maxBlocksPerMultiProcessor}};
  for (const auto& [known, answer] : answers) {
    if (attribute != known) continue;
    *value = static_cast<int>(answer);
    return cudaSetDevice(device);
  }
  sim::Absent(("the device attribute " + std::to_string(attribute)).c_str(), {});
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/,
                                                          int threads, size_t shared_bytes) {
  return sim::Answer(blocks, sim::BlocksPerMultiprocessor(threads, shared_bytes));
}
