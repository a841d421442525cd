#include "runner/device/cuda_device.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "assay/nvidia_library.h"
#include "runner/base/fault.h"

namespace assay {
namespace {

constexpr std::chrono::milliseconds kTimingPatience(50);
// A job has a worker for each plugin, with its context, its libraries' code and its buffers.
constexpr size_t kJobBytes = size_t{4} << 30U;
// Processes take turns on a GPU, so more than a few only wait for each other.
constexpr size_t kMostJobs = 4;

// Of the first of `files` that is installed, or nothing. `getter` takes a libraryPropertyType.
std::string LibraryVersion(std::initializer_list<const char*> files, const char* getter) {
  for (const char* file : files) {
    std::string error;
    void* library = OpenNvidiaLibrary(file, error);
    if (library == nullptr) continue;
    auto* get = reinterpret_cast<int (*)(int, int*)>(dlsym(library, getter));
    std::array<int, 3> parts = {};
    if (get == nullptr || get(0, &parts[0]) != 0 || get(1, &parts[1]) != 0) continue;
    get(2, &parts[2]);
    return fmt::format("{}.{}.{}", parts[0], parts[1], parts[2]);
  }
  return "";
}

}  // namespace

CudaDevice::CudaDevice() : start_(NewEvent()), stop_(NewEvent()) {}

cuda::Owned CudaDevice::NewEvent() const {
  cuda::Handle event = nullptr;
  driver_.Check(driver_.cuEventCreate(&event, 0), "creating an event");
  return {event, driver_.cuEventDestroy_v2};
}

const cuda::Nvml& CudaDevice::nvml() { return nvml_ ? *nvml_ : nvml_.emplace(context_.BusId()); }

proto::Environment CudaDevice::Identify() {
  const int sm = 10 * context_.Get(cuda::kMajorVersion) + context_.Get(cuda::kMinorVersion);
  int version = 0;
  driver_.Check(driver_.cuDriverGetVersion(&version), "identifying the driver");

  proto::Environment gpu;
  gpu.set_device("cuda");
  gpu.set_model(context_.Name());
  gpu.set_architecture(fmt::format("sm_{}", sm));
  for (const char* tag : {"cuda", "gpu", "nvidia"}) gpu.add_tags(tag);
  gpu.add_tags(gpu.architecture());
  auto& versions = *gpu.mutable_versions();
  versions["sm"] = std::to_string(sm);
  versions["cuda"] = fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  for (const auto& [part, found] :
       {std::pair{"driver", nvml().driver_version()},
        {"cublas", LibraryVersion({"libcublas.so.13", "libcublas.so.12"}, "cublasGetProperty")},
        {"cudnn", LibraryVersion({"libcudnn.so.9"}, "cudnnGetProperty")}}) {
    if (!found.empty()) versions[part] = found;
  }
  // Data moves on both edges of the clock.
  gpu.set_peak_bytes_per_second(2e3 * context_.Get(cuda::kMemoryKilohertz) *
                                context_.Get(cuda::kMemoryBusBits) / 8);
  const bool shared = context_.Get(cuda::kComputeMode) == cuda::kDefaultComputeMode;
  gpu.set_most_jobs(shared ? std::clamp<size_t>(context_.FreeBytes() / kJobBytes, 1, kMostJobs)
                           : 1);
  return gpu;
}

void CudaDevice::Fill(std::span<std::byte> memory, std::byte value) {
  context_.Fill(memory, value);
  // Prepare gets its memory from here, and may write to it from any stream.
  context_.WaitForStream("filling memory");
}

std::span<const std::byte> CudaDevice::Read(std::span<const std::byte> memory,
                                            std::vector<std::byte>& staging) {
  context_.Download(memory, staging);
  return staging;
}

void CudaDevice::Execute(const std::function<void()>& launch) {
  context_.WaitForDevice("setting up the operands");
  launch();
  context_.WaitForDevice("running the kernel");
}

void CudaDevice::ExecuteOrdered(const std::function<void()>& launch,
                                std::span<const std::span<std::byte>> operands) {
  if (!cuda::OrderCheck::Fits(operands)) return Execute(launch);
  order_.Execute(launch, operands);
}

Elapsed CudaDevice::Time(const std::function<void()>& launch) {
  using Clock = std::chrono::steady_clock;
  const cuda::Nvml& monitor = nvml();
  context_.WaitForDevice("setting up the operands");
  Clock::time_point began;
  {
    const cuda::Gate::Hold hold(gate_, kTimingPatience);
    driver_.Check(driver_.cuEventRecord(start_.get(), stream()), "recording an event");
    began = Clock::now();
    launch();
    driver_.Check(driver_.cuEventRecord(stop_.get(), stream()), "recording an event");
  }
  context_.WaitForDevice("running the kernel");
  const std::chrono::duration<double, std::nano> wall = Clock::now() - began;

  float milliseconds = 0;
  driver_.Check(driver_.cuEventElapsedTime(&milliseconds, start_.get(), stop_.get()),
                "reading the events");
  // A host that waited for the gate has spent the gate's time and not the kernel's.
  const double device_ns = 1e6 * milliseconds;
  const double lost_ns = gate_.gave_up() ? std::chrono::nanoseconds(kTimingPatience).count() : 0;
  return {.device_ns = device_ns,
          .wall_ns = std::max(wall.count() - lost_ns, device_ns),
          .throttled = monitor.Throttled(),
          .host_bound = gate_.gave_up()};
}

bool CudaDevice::EvictCache() {
  if (eviction_ == nullptr) {
    eviction_ = context_.Allocate(2 * static_cast<size_t>(context_.Get(cuda::kL2Bytes)));
  }
  context_.Fill(eviction_->bytes(), std::byte{0x5A});
  return true;
}

std::function<void()> CudaDevice::Record(const std::function<void()>& launch) {
  context_.WaitForDevice("setting up the operands");
  driver_.Check(driver_.cuStreamBeginCapture_v2(stream(), cuda::kRelaxedCapture),
                "starting a graph");
  bool launched = true;
  try {
    launch();
  } catch (const Fault&) {
    // The kernel has run outside a capture, so it is the capture that it cannot bear.
    launched = false;
  }
  cuda::Handle handle = nullptr;
  if (driver_.cuStreamEndCapture(stream(), &handle) != cuda::kSuccess) return {};
  const cuda::Owned graph(handle, driver_.cuGraphDestroy);
  if (!launched) return {};

  driver_.Check(driver_.cuGraphInstantiateWithFlags(&handle, graph.get(), 0), "building a graph");
  const std::shared_ptr<void> built(handle, driver_.cuGraphExecDestroy);
  return [this, built] {
    driver_.Check(driver_.cuGraphLaunch(built.get(), stream()), "launching a graph");
  };
}

}  // namespace assay
