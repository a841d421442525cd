#include "runner/device/cuda/cuda_context.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "runner/base/fault.h"
#include "runner/base/handles.h"
#include "runner/base/text.h"

namespace assay::cuda {
namespace {

class DeviceBlock : public Block {
 public:
  DeviceBlock(Owned memory, size_t size) : memory_(std::move(memory)), size_(size) {}

  std::span<std::byte> bytes() const override {
    return {static_cast<std::byte*>(memory_.get()), size_};
  }

 private:
  Owned memory_;
  size_t size_;
};

}  // namespace

Context::Context() : driver_(Driver::Load()) {
  // A blocking launch would outwait every hold. python/assay/_worker.py sets this too.
  setenv("CUDA_LAUNCH_BLOCKING", "0", 1);
  Result result = driver_.cuInit(0);
  if (result == kSuccess) result = driver_.cuDeviceGet(&device_, 0);
  if (result == kNoDevice || result == kStubLibrary) {
    throw Fault(proto::UNAVAILABLE, driver_.Describe(result));
  }

  // A broken driver, or a GPU that is full or taken, is a failure and no reason to skip.
  driver_.Check(result, "starting the driver");
  Handle handle = nullptr;
  driver_.Check(driver_.cuDevicePrimaryCtxRetain(&handle, device_), "opening the GPU");
  context_ = {handle, [this](Handle) { driver_.cuDevicePrimaryCtxRelease_v2(device_); }};
  driver_.Check(driver_.cuCtxSetCurrent(handle), "opening the GPU");
  stream_ = NewStream();
}

Owned Context::NewStream() const {
  Handle stream = nullptr;
  driver_.Check(driver_.cuStreamCreate(&stream, kNonBlockingStream), "creating a stream");
  return {stream, driver_.cuStreamDestroy_v2};
}

void Context::UseDefaultStream(bool use) {
  if (use != default_stream_) WaitForDevice("changing streams");
  default_stream_ = use;
}

int Context::Get(Attribute attribute) const {
  int value = 0;
  driver_.Check(driver_.cuDeviceGetAttribute(&value, attribute, device_), "identifying the GPU");
  return value;
}

std::string Context::Name() const {
  std::array<char, 256> name = {};
  driver_.Check(driver_.cuDeviceGetName(name.data(), name.size() - 1, device_),
                "identifying the GPU");
  return Printable(name.data());
}

std::string Context::BusId() const {
  std::array<char, 32> id = {};
  const Result result = driver_.cuDeviceGetPCIBusId(id.data(), id.size() - 1, device_);
  return result == kSuccess ? id.data() : "";
}

size_t Context::FreeBytes() const {
  size_t free = 0;
  size_t total = 0;
  driver_.Check(driver_.cuMemGetInfo_v2(&free, &total), "asking for the free memory");
  return free;
}

std::unique_ptr<Block> Context::Allocate(size_t bytes) const {
  const size_t size = RoundUp(std::max<size_t>(bytes, 1), 256);
  Address address = 0;
  const Result result = driver_.cuMemAlloc_v2(&address, size);
  if (result == kOutOfMemory) {
    throw Fault(proto::OUT_OF_MEMORY, fmt::format("ran out of GPU memory: {} wanted, {} free",
                                                  FormatBytes(static_cast<double>(size)),
                                                  FormatBytes(static_cast<double>(FreeBytes()))));
  }
  driver_.Check(result, "allocating memory");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers.
  Owned memory(reinterpret_cast<void*>(address),
               [this](void* start) { driver_.cuMemFree_v2(AddressOf(start)); });
  return std::make_unique<DeviceBlock>(std::move(memory), size);
}

void Context::Fill(std::span<std::byte> memory, std::byte value) const {
  if (memory.empty()) return;
  driver_.Check(driver_.cuMemsetD8Async(AddressOf(memory.data()), static_cast<unsigned char>(value),
                                        memory.size(), stream()),
                "filling memory");
}

void Context::Copy(std::span<const std::byte> from, std::byte* to) const {
  if (from.empty()) return;
  driver_.Check(
      driver_.cuMemcpyDtoDAsync_v2(AddressOf(to), AddressOf(from.data()), from.size(), stream()),
      "copying memory");
}

void Context::Upload(std::span<const std::byte> from, std::byte* to) const {
  if (from.empty()) return;
  driver_.Check(driver_.cuMemcpyHtoDAsync_v2(AddressOf(to), from.data(), from.size(), stream()),
                "copying to the GPU");
  WaitForStream("copying to the GPU");
}

void Context::Download(std::span<const std::byte> from, std::vector<std::byte>& to) const {
  to.resize(from.size());
  if (from.empty()) return;
  driver_.Check(
      driver_.cuMemcpyDtoHAsync_v2(to.data(), AddressOf(from.data()), from.size(), stream()),
      "copying from the GPU");
  WaitForStream("copying from the GPU");
}

void Context::WaitForStream(const char* doing) const {
  driver_.Check(driver_.cuStreamSynchronize(stream()), doing);
}

void Context::WaitForDevice(const char* doing) const {
  driver_.Check(driver_.cuCtxSynchronize(), doing);
}

}  // namespace assay::cuda
