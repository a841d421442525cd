// A kernel together with guarded buffers for one case. Accuracy tests and timing both use it in the
// same way: Load the inputs, Execute or Launch the kernel, Check that it kept to its own memory,
// and Store the outputs for the reference worker. Every function may throw Fault.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_INVOCATION_H_
#define ASSAY_RUNNER_WORKER_KERNEL_INVOCATION_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runner/base/problem.h"
#include "runner/base/random.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/kernel_call.h"

namespace assay {

class Invocation {
 public:
  struct Options {
    proto::Variant::Layout layout = proto::Variant::DENSE;
    std::string operand;  // The one that `layout` applies to, or empty for all that can take it.
    // See Buffer::Spec::at_fence.
    bool at_fence = false;
    ThreadPool::Options threading;
    // If this is not empty, it gives a Buffer::Spec::home for each of the op's operands. An input
    // that is overwritten in place uses the home of its output.
    std::vector<std::span<std::byte>> homes = {};
    // The caller warms the kernel up, under its own WarmUpNotice, so Load does not.
    bool own_warm_up = false;
    // Execute waits for the whole device before and after the call, so that even a kernel that
    // launches on the wrong stream is right.
    bool idle_device = false;
    bool keep_warm_up = false;
  };

  // Borrows all but `options`.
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
  // Runs the kernel, waits for it and calls Check. Under an odd schedule, a GPU kernel is called
  // three times in a row. Returns what Device::ExecuteOrdered does.
  bool Execute();
  // Throws if the kernel has spoiled a guard or changed an input. It also collects the outputs that
  // the kernel returned, so call it before Store or HashOutputs.
  void Check();
  // Copies the outputs to a slot of the outputs file.
  void Store(const MemoryFile& outputs, size_t slot);
  uint64_t HashOutputs();
  // Under `keep_warm_up`, returns the packed outputs of the warm-up, if there was one and the
  // latest call's are others.
  std::vector<std::byte> TakeWarmUpIfDifferent();
  const std::string& warm_up_record() const { return warm_up_record_; }
  // See KernelCall. Load comes first.
  void Locate(proto::RunFacts& facts) { call_.Locate(facts); }

  // Returns packed inputs like `inputs` but with other values, which show up a kernel that
  // remembers an answer. Constants that the kernel has read in its prepare step stay as they are.
  // `larger` values also show a maximum or a scale that is kept.
  std::vector<std::byte> OtherInputs(std::span<const std::byte> inputs, bool larger) const;
  // The same with one element changed, in the input `name` or, if that is empty, in each. That
  // shows up a kernel that knows its inputs by a sample of their values.
  std::vector<std::byte> WithOneOtherValue(std::span<const std::byte> inputs,
                                           const std::string& name, const Random& random) const;

  // Operands are numbered as in the op, and must be present.
  std::span<std::byte> memory(size_t operand) const { return operands_[operand]->data(); }
  // The operand's elements, densely. They last until the next call that uses it.
  std::span<const std::byte> Read(size_t operand) { return operands_[operand]->Read(); }
  // Whether an output lies in this input's memory.
  bool Overwritten(size_t input) const;
  // Makes later calls use `data` for the operand, and for any operand that shares its buffer.
  void Point(size_t operand, std::byte* data);

  void set_schedule(uint64_t schedule) { call_.set_schedule(schedule); }
  const Packing& packing() const { return packing_; }
  const proto::Traits& traits() const { return call_.traits(); }
  const std::string& config() const { return call_.config(); }
  const std::string& record() const { return call_.record(); }
  const std::map<std::string, double>& counters() const { return call_.counters(); }
  // How long the kernel's prepare step took, and how much memory it asked for.
  double prepare_ns() const { return prepare_ns_; }
  size_t allocated_bytes() const { return allocated_bytes_; }

 private:
  Buffer& NewBuffer(size_t index);
  bool WarmsUp() const { return call_.warms_up() && !options_.own_warm_up; }
  bool MayChange(const Packing::Operand& operand) const;
  void Fill();
  void Prepare();
  // Calls `write(offset within the packed outputs, bytes)` until all outputs are written.
  template <class Write>
  void WriteOutputs(const Write& write);
  std::byte* Allocate(size_t bytes, bool scratch);

  DeviceResources& resources_;
  Packing packing_;
  Options options_;

  std::deque<Buffer> buffers_;
  std::vector<Buffer*> operands_;  // In the op's order; null where absent.
  std::vector<Buffer*> scratch_;
  std::span<const std::byte> inputs_;
  std::byte poison_ = {};
  std::vector<std::byte> warm_up_outputs_;
  uint64_t warm_up_hash_ = 0;
  std::string warm_up_record_;

  // Declared after the buffers, so that the kernel's plan is released before they are.
  KernelCall call_;
  bool prepared_ = false;
  double prepare_ns_ = 0;
  size_t allocated_bytes_ = 0;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_INVOCATION_H_
