// Calls one kernel on one case through the plugin ABI. It holds the call's arguments and the plan
// that the kernel made in its prepare step, and it turns the kernel's status codes into exceptions:
// every function may throw Fault.
//
// It owns no device memory. An Invocation provides that for a kernel test, and a BoundOp for a node
// of a model.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_KERNEL_CALL_H_
#define ASSAY_RUNNER_WORKER_KERNEL_KERNEL_CALL_H_

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runner/base/problem.h"
#include "runner/proto/worker.pb.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

class KernelCall {
 public:
  // Provides the memory that a kernel asks for while it prepares. Unless `scratch` is set, the
  // memory persists between calls and must start as zeros.
  using Allocator = std::function<std::byte*(size_t bytes, bool scratch)>;

  // Borrows all but `threading`. Throws a Fault with the cause DECLINED if the kernel's signature
  // does not fit the problem.
  KernelCall(DeviceResources& resources, const Plugin::Kernel& kernel,
             const proto::Problem& problem, ThreadPool::Options threading);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;
  ~KernelCall() { Release(); }

  // For a kernel that works in place, returns the input that `output` is written over, and
  // otherwise -1. Throughout this class, operands are numbered as in the op.
  int SharedInput(size_t output) const;
  // Each present operand must be set before Prepare. Its shape and strides stay borrowed.
  void Set(size_t operand, const AssayTensor& tensor);
  void Point(size_t operand, std::byte* data) { tensors_[places_[operand]].data = data; }

  // Runs the kernel's prepare step, whose plan replaces any earlier one.
  void Prepare(const Allocator& allocate);
  // Starts the kernel once. Call it through the device's Execute or Time.
  void Launch() {
    if (const int32_t status = kernel_.abi.run(plan_, &call_); status != kAssayOk) Throw(status);
  }

  // A Python kernel may return its results instead of writing them. This copies those of the last
  // call to the outputs. Call it like Launch. AssayKernel::collect explains `scrub`.
  void Collect(bool scrub) {
    if (!collects()) return;
    const int32_t status = kernel_.abi.collect(plan_, &call_, scrub ? 1 : 0);
    if (status != kAssayOk) Throw(status);
  }
  // Has the kernel look for its first wrong layer. It must be one that can.
  void Locate(proto::RunFacts& facts);
  bool collects() const { return kernel_.abi.collect != nullptr; }
  // Whether Prepare and the first call belong under a WarmUpNotice.
  bool warms_up() const { return kernel_.abi.warms_up != 0; }

  void set_schedule(uint64_t schedule) { call_.schedule = threading_.schedule = schedule; }
  uint64_t schedule() const { return call_.schedule; }
  const proto::Kernel& description() const { return kernel_.description; }
  const proto::Traits& traits() const { return traits_; }
  const std::string& config() const { return config_; }
  // These two are set by Collect.
  const std::string& record() const { return record_; }
  const std::map<std::string, double>& counters() const { return counters_; }

 private:
  void CheckSignature() const;
  bool FindBuffer(size_t index, AssayBuffer& found) const;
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
  std::vector<int> places_;  // For each of the op's operands, its index in `tensors_`, or -1.
  std::vector<AssayBuffer> allocations_;
  std::string message_;
  std::string config_;
  std::string record_;
  std::map<std::string, double> counters_;
  const Allocator* allocate_ = nullptr;  // While Prepare runs.
  // Caught in a callback, and thrown again once the plugin's code has returned.
  std::exception_ptr deferred_;
  AssayCall call_ = {};
  void* plan_ = nullptr;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_KERNEL_CALL_H_
