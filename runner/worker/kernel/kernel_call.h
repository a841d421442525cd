// One kernel's side of one problem: its arguments and its plan, but none of its memory. Every
// function may throw Fault.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_KERNEL_CALL_H_
#define ASSAY_RUNNER_WORKER_KERNEL_KERNEL_CALL_H_

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "runner/base/problem.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

class KernelCall {
 public:
  // Returns scratch, or else persistent memory that holds zeros.
  using Allocator = std::function<std::byte*(size_t bytes, bool scratch)>;

  // Borrows the first three. Declines a problem that the kernel's signature does not fit.
  KernelCall(DeviceResources& resources, const Plugin::Kernel& kernel,
             const proto::Problem& problem, ThreadPool::Options threading);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;
  ~KernelCall() { Release(); }

  // Operands are numbered as in the op. This gives the input that an output is written over, or -1.
  int SharedInput(size_t output) const;
  // Each present operand must be set before Prepare. Its shape and strides stay borrowed.
  void Set(size_t operand, const AssayTensor& tensor);
  void Point(size_t operand, std::byte* data) { tensors_[places_[operand]].data = data; }

  // Replaces any earlier plan.
  void Prepare(const Allocator& allocate);
  // Starts the kernel once. Call it through the device's Execute or Time.
  void Launch() {
    if (const int32_t status = kernel_.abi.run(plan_, &call_); status != kAssayOk) Throw(status);
  }

  // Copies to the outputs whatever the last call returned instead of writing. Call it like Launch.
  // See AssayKernel::collect for `scrub`.
  void Collect(bool scrub) {
    if (!collects()) return;
    const int32_t status = kernel_.abi.collect(plan_, &call_, scrub ? 1 : 0);
    if (status != kAssayOk) Throw(status);
  }
  bool collects() const { return kernel_.abi.collect != nullptr; }
  // Whether Prepare and the first call belong under a WarmUpNotice.
  bool warms_up() const { return kernel_.abi.warms_up != 0; }

  void set_schedule(uint64_t schedule) { call_.schedule = threading_.schedule = schedule; }
  uint64_t schedule() const { return call_.schedule; }
  const proto::Kernel& description() const { return kernel_.description; }
  const proto::Traits& traits() const { return traits_; }
  const std::string& config() const { return config_; }

 private:
  void CheckSignature() const;
  void Refine(const AssayTraits* given);
  void Release();
  [[noreturn]] void Throw(int32_t status) const;

  DeviceResources& resources_;
  const Plugin::Kernel& kernel_;
  const proto::Problem& problem_;
  ThreadPool::Options threading_;
  proto::Traits traits_;

  std::vector<AssayAttribute> attributes_;
  std::vector<AssayTensor> tensors_;  // In the kernel's order.
  std::vector<int> places_;           // Of each of the op's operands among them, or -1.
  std::string message_;
  std::string config_;
  const Allocator* allocate_ = nullptr;  // While Prepare runs.
  std::exception_ptr deferred_;          // From a callback, which cannot throw through the plugin.
  AssayCall call_ = {};
  void* plan_ = nullptr;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_KERNEL_CALL_H_
