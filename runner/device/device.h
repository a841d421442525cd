// All that the runner needs of a device. Devices exist only in workers, and are used from one
// thread. Any function may throw Fault.
#ifndef ASSAY_RUNNER_DEVICE_DEVICE_H_
#define ASSAY_RUNNER_DEVICE_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

// Device memory, with both ends aligned. Where the device allows it, touching the byte after the
// last one faults.
class Block {
 public:
  virtual ~Block() = default;
  virtual std::span<std::byte> bytes() const = 0;
};

struct Elapsed {
  double device_ns = 0;
  double wall_ns = 0;
  bool throttled = false;   // The device was running slower than it can.
  bool host_bound = false;  // The device gave up waiting for the batch to be queued.
  bool preempted = false;   // Another program took one of its cores.
};

// How many calls make one timed sample.
struct Batching {
  double least_ns = 50e3;  // Calls are added until the clock is a negligible part of a sample.
  int64_t most_calls = int64_t{1} << 20;
  size_t cached_bytes = 16384;  // So much fits in the nearest cache that outlasts a call.
};

class Device {
 public:
  virtual ~Device() = default;

  virtual proto::Environment Identify() = 0;
  virtual int32_t dlpack_type() const = 0;
  virtual size_t alignment() const = 0;
  virtual void* stream() = 0;
  // Makes the default stream, which is null, the one that all later work goes on, or else the
  // device's own.
  virtual void UseDefaultStream(bool /*use*/) {}
  // Whether it works behind a stream, on memory that the host does not touch.
  virtual bool has_streams() const { return false; }
  // Whether its memory is the host's own.
  virtual bool is_host() const { return false; }

  // The block has at least `bytes`, with any contents.
  virtual std::unique_ptr<Block> Allocate(size_t bytes) = 0;
  virtual void Fill(std::span<std::byte> memory, std::byte value) = 0;
  virtual void Upload(std::span<const std::byte> from, std::byte* to) = 0;
  // Within the device, in the order of the stream. It does not wait.
  virtual void Copy(std::span<const std::byte> from, std::byte* to) { Upload(from, to); }
  // Makes device memory readable by the host, through `staging` if that takes a copy.
  virtual std::span<const std::byte> Read(std::span<const std::byte> memory,
                                          std::vector<std::byte>& staging) = 0;

  // Calls `launch`, which starts one call of a kernel, and waits for all the work that it began.
  virtual void Execute(const std::function<void()>& launch) = 0;
  // The same, and throws Fault if work on the kernel's `operands` is not ordered by the stream.
  // The default stream gets its turn last under an even `schedule`, and first under an odd one.
  virtual void ExecuteOrdered(const std::function<void()>& launch,
                              std::span<const std::span<std::byte>> /*operands*/,
                              uint64_t /*schedule*/) {
    Execute(launch);
  }
  // Execute for a batch of calls, timed. Where the device can, it starts only once all is queued.
  virtual Elapsed Time(const std::function<void()>& launch) = 0;
  // The same for calls that cannot be queued ahead, so the device starts at once.
  virtual Elapsed TimeUnheld(const std::function<void()>& launch) { return Time(launch); }
  // Starts a kernel that does nothing, on a device that has streams.
  virtual void LaunchNothing() {}

  virtual Batching batching() const { return {}; }
  // Returns false if this device cannot.
  virtual bool EvictCache() { return false; }
  // Records the work that `launch` starts, without running it, and returns a function that starts
  // it again. That is empty if the device or the kernel does not allow it.
  virtual std::function<void()> Record(const std::function<void()>& /*launch*/) { return {}; }
};

// Throws Fault with the cause UNAVAILABLE when this machine or this build has no such device.
std::unique_ptr<Device> OpenDevice(std::string_view name);

// Opens none, so it works beside processes that hold them exclusively. Throws Fault.
int CountGpus();

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_DEVICE_H_
