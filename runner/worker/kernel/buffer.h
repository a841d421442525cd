// One operand or workspace on a device, between poisoned guards.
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

class DeviceResources {
 public:
  explicit DeviceResources(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  Device& device() const { return *device_; }
  ThreadPool& pool() { return pool_; }

  // Blocks are kept for reuse, because fresh pages cost more than most tests.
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
    // The buffer ends at its block's fence, so that even a read past its alignment faults.
    bool at_fence = false;
    // If not empty, borrowed memory with aligned ends, at whose end the buffer lies.
    std::span<std::byte> home = {};
  };

  // The size of a home for a dense buffer of `bytes`. It keeps any device's alignment.
  static size_t Footprint(size_t bytes);

  Buffer(DeviceResources& resources, Spec spec);
  ~Buffer();

  // Valid while this buffer lives.
  AssayTensor tensor();
  std::span<std::byte> data() const { return whole().subspan(geometry_.front, geometry_.extent); }

  void PoisonGuards(std::byte poison);
  // Each of these also renews the guards.
  void Poison(std::byte poison);
  void Write(std::span<const std::byte> dense, std::byte poison);

  // The result is valid until the next call on this buffer.
  std::span<const std::byte> Read();
  // Throws Fault when a guard, or a gap between elements, no longer holds its poison.
  void CheckGuards();

 private:
  struct Geometry {
    std::vector<int64_t> strides;
    size_t extent;  // From the first byte of data to the last.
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
