// One kernel bound to buffers for one problem. Every function may throw Fault.
#ifndef ASSAY_RUNNER_WORKER_INVOCATION_H_
#define ASSAY_RUNNER_WORKER_INVOCATION_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "runner/base/problem.h"
#include "runner/worker/buffer.h"
#include "runner/worker/exchange.h"
#include "runner/worker/plugin.h"

namespace assay {

class Invocation {
 public:
  struct Options {
    proto::Variant::Layout layout = proto::Variant::DENSE;
    std::string operand;  // The one that `layout` applies to.
    bool at_fence = false;
    ThreadPool::Options threading;
  };

  // Borrows the first three.
  Invocation(Bench& bench, const Plugin::Kernel& kernel, const proto::Problem& problem,
             Options options);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation();

  // Writes the packed `inputs`, which stay borrowed, and poisons outputs, scratch and guards. The
  // first call also prepares the kernel, so later ones must keep the constants that it has read.
  void Load(std::span<const std::byte> inputs, std::byte poison);
  // Rewrites the inputs that the kernel overwrites.
  void Restore();

  // Starts the kernel `calls` times. Call it through the device's Execute or Time.
  void Launch(int64_t calls = 1);
  // Runs the kernel once, waits, and checks the guards and the inputs.
  void Execute();
  void Check();
  // Copies the outputs to a slot of the outputs file.
  void Store(const MemoryFile& outputs, size_t slot);
  uint64_t HashOutputs();

  // Packed inputs like `inputs`, but with other values wherever the kernel may expect them.
  std::vector<std::byte> OtherInputs(std::span<const std::byte> inputs) const;

  void set_schedule(uint64_t schedule) { call_.schedule = options_.threading.schedule = schedule; }
  bool in_place() const { return !traits_.in_place().empty(); }
  const Packing& packing() const { return packing_; }
  const proto::Traits& traits() const { return traits_; }
  const std::string& config() const { return config_; }

 private:
  void BindOperands();
  void Prepare();
  void* Allocate(size_t bytes, int32_t kind);
  void Refine(const AssayTraits* given);
  void CheckStatus(int32_t status) const;
  bool Overwritten(size_t input) const;

  Bench& bench_;
  const Plugin::Kernel& kernel_;
  const proto::Problem& problem_;
  Packing packing_;
  Options options_;
  proto::Traits traits_;

  std::deque<Buffer> buffers_;
  std::vector<Buffer*> operands_;  // In the op's order; null where absent.
  std::vector<Buffer*> scratch_;
  std::span<const std::byte> inputs_;
  std::byte poison_ = {};

  std::vector<AssayAttribute> attributes_;
  std::vector<AssayTensor> tensors_;  // In the kernel's order.
  std::string message_;
  std::string config_;
  std::exception_ptr deferred_;  // From a callback, which cannot throw through the plugin.
  AssayCall call_ = {};
  void* plan_ = nullptr;
  bool prepared_ = false;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_INVOCATION_H_
