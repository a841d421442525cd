// One kernel bound to buffers for one problem. Every function may throw Fault.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_INVOCATION_H_
#define ASSAY_RUNNER_WORKER_KERNEL_INVOCATION_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "runner/base/problem.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/kernel_call.h"

namespace assay {

class Invocation {
 public:
  struct Options {
    proto::Variant::Layout layout = proto::Variant::DENSE;
    std::string operand;  // The one that `layout` applies to.
    bool at_fence = false;
    ThreadPool::Options threading;
    // If not empty, a Buffer::Spec::home for each of the op's operands. An input that is written
    // over lies in its output's.
    std::vector<std::span<std::byte>> homes = {};
    // Load then leaves the warm-up, and its notice, to the caller.
    bool own_warm_up = false;
    // Execute then waits for the whole device around the call, so that any stream would do.
    bool idle_device = false;
  };

  // Borrows the first three.
  Invocation(DeviceResources& resources, const Plugin::Kernel& kernel,
             const proto::Problem& problem, Options options);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  // Writes the packed `inputs`, which stay borrowed, and poisons outputs, scratch and guards. The
  // first call also prepares the kernel and warms it up, so later ones must keep the constants
  // that it has read.
  void Load(std::span<const std::byte> inputs, std::byte poison);

  // Starts the kernel once. Call it through the device's Execute or Time.
  void Launch() { call_.Launch(); }
  // Runs the kernel, waits, and checks the guards and the inputs. Under an odd schedule a GPU gets
  // three calls in a row.
  void Execute();
  // Also fetches the outputs that the kernel returned, so it comes before they are read.
  void Check();
  // Copies the outputs to a slot of the outputs file.
  void Store(const MemoryFile& outputs, size_t slot);
  uint64_t HashOutputs();

  // Packed inputs like `inputs`, but with other values wherever the kernel may expect them.
  std::vector<std::byte> OtherInputs(std::span<const std::byte> inputs) const;

  // Operands are numbered as in the op, and must be present.
  std::span<std::byte> memory(size_t operand) const { return operands_[operand]->data(); }
  // Whether an output lies in this input's memory.
  bool Overwritten(size_t input) const;
  // Later calls get `data` for the operand, and for any that shares its buffer.
  void Point(size_t operand, std::byte* data);

  void set_schedule(uint64_t schedule) { call_.set_schedule(schedule); }
  const Packing& packing() const { return packing_; }
  const proto::Traits& traits() const { return call_.traits(); }
  const std::string& config() const { return call_.config(); }

 private:
  Buffer& NewBuffer(size_t index);
  bool WarmsUp() const { return call_.warms_up() && !options_.own_warm_up; }
  void Fill();
  void Prepare();
  std::byte* Allocate(size_t bytes, bool scratch);

  DeviceResources& resources_;
  Packing packing_;
  Options options_;

  std::deque<Buffer> buffers_;
  std::vector<Buffer*> operands_;  // In the op's order; null where absent.
  std::vector<Buffer*> scratch_;
  std::span<const std::byte> inputs_;
  std::byte poison_ = {};

  KernelCall call_;  // After the buffers, which outlive its plan.
  bool prepared_ = false;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_INVOCATION_H_
