// The device memory that a kernel works on. Each operand and workspace is a Buffer that lies
// between two guards, which are stretches filled with a poison byte. A write out of bounds spoils a
// guard, and a read out of bounds brings poison into the result.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_BUFFER_H_
#define ASSAY_RUNNER_WORKER_KERNEL_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runner/base/dtype.h"
#include "runner/device/device.h"
#include "runner/proto/catalogue.pb.h"
#include "runner/worker/kernel/overrun.h"
#include "runner/worker/kernel/thread_pool.h"

namespace assay {

// What a worker keeps for one device from test to test: the device itself, the threads for CPU
// kernels, and blocks of memory to use again.
class DeviceResources {
 public:
  explicit DeviceResources(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  Device& device() const { return *device_; }
  ThreadPool& pool() { return pool_; }

  // Take returns a block of at least `bytes`, and Return keeps it for a later Take, because fresh
  // pages cost more than most tests do.
  std::unique_ptr<Block> Take(size_t bytes);
  void Return(std::unique_ptr<Block> block);

 private:
  std::unique_ptr<Device> device_;
  ThreadPool pool_;
  std::multimap<size_t, std::unique_ptr<Block>> spare_;
  size_t spare_bytes_ = 0;
};

class Buffer {
 public:
  struct Spec {
    std::string name;
    const DType* dtype;
    std::vector<int64_t> dims;
    proto::Variant::Layout layout = proto::Variant::DENSE;
    // Leaves out the guard at the end, so that the data ends, within its alignment, at the block's
    // fence: a page that cannot be touched. Then even a read past the end crashes.
    bool at_fence = false;
    // If this is not empty, the buffer lies at the end of this borrowed memory, and takes no block
    // of its own. Both ends must be aligned.
    std::span<std::byte> home = {};
  };

  // How large a `home` must be for a dense buffer of `bytes`, with its guards, on any device.
  static size_t Footprint(size_t bytes);

  Buffer(DeviceResources& resources, Spec spec);
  ~Buffer();

  // Valid while this buffer lives.
  AssayTensor tensor();
  std::span<std::byte> data() const { return whole().subspan(geometry_.front, geometry_.extent); }

  void PoisonGuards(std::byte poison);
  // Poison fills the data with poison, and Write fills it with the elements of a dense array. Both
  // also renew the guards.
  void Poison(std::byte poison);
  void Write(std::span<const std::byte> dense, std::byte poison);

  // Returns the elements as a dense array in host memory, which is valid until the next call on
  // this buffer.
  std::span<const std::byte> Read();
  // Throws Fault when a guard, or a gap between elements, no longer holds its poison.
  void CheckGuards();

 private:
  struct Geometry {
    std::vector<int64_t> strides;
    size_t extent;  // Bytes from the first element to the end of the last.
    // The sizes of the two guards, in bytes.
    size_t front;
    size_t back;
  };
  static Geometry Place(const Spec& spec, size_t alignment);

  // Calls `visit(dense byte offset, strided byte offset)` for each element.
  template <class Visit>
  void ForEachElement(const Visit& visit) const;
  bool strided() const {
    return spec_.layout != proto::Variant::DENSE && spec_.layout != proto::Variant::UNALIGNED;
  }
  std::span<std::byte> whole() const {
    return (block_ != nullptr ? block_->bytes() : spec_.home)
        .last(geometry_.front + geometry_.extent + geometry_.back);
  }

  DeviceResources& resources_;
  Spec spec_;
  Geometry geometry_;
  std::unique_ptr<Block> block_;
  WatchedRange watch_;
  std::byte poison_ = {};
  std::vector<std::byte> staging_;
  std::vector<std::byte> gathered_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_BUFFER_H_
