// What a kernel worker keeps for one device between tests.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_DEVICE_RESOURCES_H_
#define ASSAY_RUNNER_WORKER_KERNEL_DEVICE_RESOURCES_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string_view>

#include "runner/device/device.h"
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

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_DEVICE_RESOURCES_H_
