// The interface through which a worker allocates memory on a device, runs a kernel there and times
// it. OpenDevice in device_kind.h makes one.
//
// Devices exist only in worker processes, so a kernel that crashes or hangs cannot take the runner
// with it. Each is used from one thread, and any function may throw Fault.
#ifndef ASSAY_RUNNER_DEVICE_DEVICE_H_
#define ASSAY_RUNNER_DEVICE_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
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

// How long a batch of calls took, and what may have spoiled that time.
struct Elapsed {
  double device_ns = 0;
  double wall_ns = 0;
  bool throttled = false;   // The device was running slower than it can.
  bool host_bound = false;  // The device gave up waiting for the batch to be queued.
  bool preempted = false;   // Another program took one of its cores.
  double off_core_ns = 0;   // On the host, the part of `wall_ns` in which the caller did not run.
};

// How many calls make one timed sample.
struct Batching {
  double least_ns = 50e3;  // Calls are added until the clock is a negligible part of a sample.
  int64_t most_calls = int64_t{1} << 20;
  size_t cached_bytes = 16384;  // What fits in the nearest cache that outlasts a call.
};

class Device {
 public:
  virtual ~Device() = default;

  virtual proto::Environment Identify() = 0;
  virtual int32_t dlpack_type() const = 0;
  virtual size_t alignment() const = 0;
  virtual void* stream() = 0;
  // Chooses whether all later work goes on the default stream, which is null, or on the device's
  // own stream.
  virtual void UseDefaultStream(bool /*use*/) {}
  // Whether kernels are queued on a stream, and work on memory that the host must not touch.
  virtual bool has_streams() const { return false; }
  // Whether its memory is the host's own.
  virtual bool is_host() const { return false; }

  // The block has at least `bytes`, with any contents.
  virtual std::unique_ptr<Block> Allocate(size_t bytes) = 0;
  virtual void Fill(std::span<std::byte> memory, std::byte value) = 0;
  virtual void Upload(std::span<const std::byte> from, std::byte* to) = 0;
  // Queues a copy within the device on the stream, and does not wait for it.
  virtual void Copy(std::span<const std::byte> from, std::byte* to) { Upload(from, to); }
  // Makes device memory readable by the host, through `staging` if that takes a copy.
  virtual std::span<const std::byte> Read(std::span<const std::byte> memory,
                                          std::vector<std::byte>& staging) = 0;

  // Calls `launch`, which starts one call of a kernel, and waits for all the work that it began.
  virtual void Execute(const std::function<void()>& launch) = 0;
  // Like Execute, but also throws Fault if work on the kernel's `operands` is not ordered by the
  // stream. The default stream gets its turn last under an even `schedule`, and first under an odd
  // one. Returns false if it should have come last and did not, because the call waited for it.
  virtual bool ExecuteOrdered(const std::function<void()>& launch,
                              std::span<const std::span<std::byte>> /*operands*/,
                              uint64_t /*schedule*/) {
    Execute(launch);
    return true;
  }
  // Times the batch of calls that `launch` starts. A device with streams holds the work back until
  // all of it is queued.
  virtual Elapsed Time(const std::function<void()>& launch) = 0;
  // Like Time, for calls that cannot be queued ahead. The device starts on them at once.
  virtual Elapsed TimeUnheld(const std::function<void()>& launch) { return Time(launch); }
  // Starts a kernel that does nothing, on a device that has streams.
  virtual void LaunchNothing() {}

  virtual Batching batching() const { return {}; }
  // Pushes the operands out of the device's cache. Returns false if this device cannot.
  virtual bool EvictCache() { return false; }
  // Records the work that `launch` starts, without running it, and returns a function that starts
  // it again. The function is empty if the device or the kernel does not allow it.
  virtual std::function<void()> Record(const std::function<void()>& /*launch*/) { return {}; }
};

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_DEVICE_H_
