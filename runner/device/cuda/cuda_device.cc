#include "runner/device/cuda/cuda_device.h"

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "runner/base/error.h"
#include "runner/base/fault.h"
#include "runner/base/install.h"
#include "runner/device/cpu/cpu_device.h"
#include "runner/device/cuda/cuda_clock.h"
#include "runner/device/cuda/cuda_identity.h"
#include "runner/device/cuda/cuda_order.h"

namespace assay::cuda {
namespace {

// The first GPU that CUDA_VISIBLE_DEVICES leaves visible.
class CudaDevice : public Device {
 public:
  proto::Environment Identify() override { return Describe(context_); }
  int32_t dlpack_type() const override { return 2; }
  size_t alignment() const override { return 256; }
  void* stream() override { return context_.stream(); }
  void UseDefaultStream(bool use) override { context_.UseDefaultStream(use); }
  bool has_streams() const override { return true; }

  std::unique_ptr<Block> Allocate(size_t bytes) override { return context_.Allocate(bytes); }
  void Fill(std::span<std::byte> memory, std::byte value) override;
  void Upload(std::span<const std::byte> from, std::byte* to) override {
    context_.Upload(from, to);
  }
  void Copy(std::span<const std::byte> from, std::byte* to) override { context_.Copy(from, to); }
  std::span<const std::byte> Read(std::span<const std::byte> memory,
                                  std::vector<std::byte>& staging) override;

  void Execute(const std::function<void()>& launch) override;
  bool ExecuteOrdered(const std::function<void()>& launch,
                      std::span<const std::span<std::byte>> operands, uint64_t schedule) override;
  Elapsed Time(const std::function<void()>& launch) override { return clock().Time(launch, true); }
  Elapsed TimeUnheld(const std::function<void()>& launch) override {
    return clock().Time(launch, false);
  }
  void LaunchNothing() override { blocker_.LaunchNothing(stream()); }

  Batching batching() const override;
  bool EvictCache() override;
  std::function<void()> Record(const std::function<void()>& launch) override;

 private:
  // The clock is made on first use, because it is slow to start and accuracy tests do not need it.
  Clock& clock() { return clock_ ? *clock_ : clock_.emplace(context_, blocker_); }

  Context context_;
  const Driver& driver_ = context_.driver();
  BlockingKernel blocker_{context_};
  OrderCheck order_{context_, blocker_};
  std::optional<Clock> clock_;
  std::unique_ptr<Block> eviction_;
};

void CudaDevice::Fill(std::span<std::byte> memory, std::byte value) {
  context_.Fill(memory, value);
  // A kernel's Prepare gets memory that was filled here, and may write to it from any stream.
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

bool CudaDevice::ExecuteOrdered(const std::function<void()>& launch,
                                std::span<const std::span<std::byte>> operands, uint64_t schedule) {
  return order_.Execute(launch, operands, /*default_last=*/schedule % 2 == 0);
}

// A blocked stream can queue only about a thousand launches. Copies of an operand get an eighth of
// the L2 cache, because they share it with the other operands and large GPUs split it in two.
Batching CudaDevice::batching() const {
  return {.least_ns = 1e6,
          .most_calls = 128,
          .cached_bytes = static_cast<size_t>(context_.Get(kL2Bytes)) / 8};
}

bool CudaDevice::EvictCache() {
  if (eviction_ == nullptr) {
    eviction_ = context_.Allocate(2 * static_cast<size_t>(context_.Get(kL2Bytes)));
  }
  context_.Fill(eviction_->bytes(), std::byte{0x5A});
  return true;
}

std::function<void()> CudaDevice::Record(const std::function<void()>& launch) {
  if (stream() == nullptr) return {};  // CUDA cannot capture the default stream.
  context_.WaitForDevice("setting up the operands");
  driver_.Check(driver_.cuStreamBeginCapture_v2(stream(), kRelaxedCapture), "starting a graph");
  bool launched = true;
  try {
    launch();
  } catch (const Fault&) {
    // The kernel has already run outside a capture, so it fails only because it is captured.
    launched = false;
  }
  Handle handle = nullptr;
  if (driver_.cuStreamEndCapture(stream(), &handle) != kSuccess) return {};
  const Owned graph(handle, driver_.cuGraphDestroy);
  if (!launched) return {};

  if (driver_.cuGraphInstantiateWithFlags(&handle, graph.get(), kFreeOnLaunch) != kSuccess)
    return {};
  const std::shared_ptr<void> built(handle, driver_.cuGraphExecDestroy);
  return [this, built] {
    driver_.Check(driver_.cuGraphLaunch(built.get(), stream()), "launching a graph");
  };
}

// The simulator is part of each plugin that was built for it, and works on the host's memory.
class SimDevice : public CpuDevice {
 public:
  proto::Environment Identify() override {
    proto::Environment sim;
    sim.set_device("cuda-sim");
    sim.set_model("CUDA simulator");
    sim.set_architecture("cuda-sim");
    sim.add_tags("cuda-sim");
    return sim;
  }
  size_t alignment() const override { return 256; }
  // The simulator needs only a handle that differs from the default stream, which is null.
  void* stream() override { return default_stream_ ? nullptr : this; }
  void UseDefaultStream(bool use) override { default_stream_ = use; }
  bool has_streams() const override { return true; }

 private:
  bool default_stream_ = false;
};

constexpr const char* kSanitizer = "compute-sanitizer";

int CountDevices() {
  const Driver driver = Driver::Load();
  int count = 0;
  driver.Check(driver.cuInit(0), "starting the driver");
  driver.Check(driver.cuDeviceGetCount(&count), "counting the GPUs");
  return count;
}

std::vector<std::string> MemcheckCommand() {
  std::vector<std::filesystem::path> folders = PathFolders();
  if (const char* home = std::getenv("CUDA_HOME")) folders.emplace_back(home + std::string("/bin"));
  folders.emplace_back("/usr/local/cuda/bin");
  for (const std::filesystem::path& folder : folders) {
    const std::string program = std::filesystem::absolute(folder / kSanitizer);
    if (!IsProgram(program)) continue;
    // With these flags a bad access ends the context, which fails the test that made it. Errors
    // that API calls return are left to their callers.
    return {program,    "--tool",
            "memcheck", "--destroy-on-device-error",
            "context",  "--report-api-errors",
            "no"};
  }
  throw InputError(
      "--sanitize: compute-sanitizer was not found; install it with the CUDA toolkit, or add its "
      "folder to PATH");
}

}  // namespace

DeviceKind GpuKind() {
  return {.name = "cuda",
          .is_gpu = true,
          .plain_kernel = "cuda",
          .optional_backends = {"cuda", "cublas", "cudnn"},
          .library_backends = {"cublas", "cudnn"},
          .open = []() -> std::unique_ptr<Device> { return std::make_unique<CudaDevice>(); },
          .visible_variable = "CUDA_VISIBLE_DEVICES",
          .many_queues = "CUDA_DEVICE_MAX_CONNECTIONS=32",
          .few_queues = "CUDA_DEVICE_MAX_CONNECTIONS=4",
          .count = CountDevices,
          .sanitizer_name = kSanitizer,
          .sanitizer_command = MemcheckCommand,
          .wrong_stream_message =
              "is right on an idle device, and wrong when its inputs arrive on cuda.stream(), so "
              "some of its work is on another stream; launch it on cuda.stream(), or, if it is the "
              "default stream, declare the trait default_stream; the host may also be using the "
              "memory of a copy that is still queued",
          .library_flag = "--cudnn"};
}

DeviceKind SimulatorKind() {
  return {.name = "cuda-sim",
          .is_simulated = true,
          .plain_kernel = "cuda",
          .open = []() -> std::unique_ptr<Device> { return std::make_unique<SimDevice>(); }};
}

}  // namespace assay::cuda
