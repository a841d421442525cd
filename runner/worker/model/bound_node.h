// The nodes of a model's graph, each tied to its buffers and ready to run. A node is either an op,
// which a kernel computes, or a built-in step such as a copy, which the runner computes itself.
// Every function may throw Fault.
#ifndef ASSAY_RUNNER_WORKER_MODEL_BOUND_NODE_H_
#define ASSAY_RUNNER_WORKER_MODEL_BOUND_NODE_H_

#include <deque>
#include <optional>
#include <vector>

#include "runner/proto/model.pb.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/kernel_call.h"
#include "runner/worker/model/value_store.h"

namespace assay {

// An op's node with the kernel that was chosen for it.
class BoundOp {
 public:
  // Borrows all but `problem`, which describes `node`. The store must have reached that node.
  BoundOp(DeviceResources& resources, ValueStore& store, const Graph& graph, const Node& node,
          const Plugin::Kernel& kernel, proto::Problem problem, ThreadPool::Options threading);

  // Prepares the kernel if need be, runs it and waits.
  void Run();
  // Runs the kernel between poisoned guards, with the checks of a kernel test. The node's inputs
  // and its outputs are packed into the two files, for the reference worker.
  proto::NodeFacts RunChecked(uint32_t run, const MemoryFile& inputs, const MemoryFile& outputs);
  // After a run, starts the kernel again without waiting.
  void Launch();

  int launches() const;
  size_t persistent_bytes() const;

 private:
  struct Output {
    Buffer* buffer = nullptr;
    // The input that an in-place kernel gets a copy of, because the original must survive.
    const Buffer* copied = nullptr;
  };
  struct Workspace {
    Buffer* buffer;
    bool scratch;
  };

  void SetOperand(size_t index, ValueId value, Buffer& buffer);
  void CopyIn();
  // Prepares the kernel and warms it up, where that is due.
  void MakeReady();
  void Prepare();
  void Call();
  std::byte* Allocate(size_t index, size_t bytes, bool scratch);
  std::span<const std::byte> Read(const Buffer& buffer);

  DeviceResources& resources_;
  ValueStore& store_;
  const Graph& graph_;
  const Node& node_;
  proto::Problem problem_;
  std::vector<Output> outputs_;
  // Set if the kernel reads a constant operand in Prepare, but this graph computes that operand.
  bool prepares_each_run_ = false;
  bool prepared_ = false;
  std::vector<std::byte> staging_;
  std::deque<std::vector<int64_t>> layouts_;  // The operands' shapes and strides.
  std::deque<OwnBuffer> own_;
  std::vector<Workspace> workspaces_;
  KernelCall call_;
};

// A built-in step. On a GPU, a step that moves a few long stretches of memory becomes copies on the
// stream. Any other step takes its inputs to the host, and brings its result back.
class BoundStep {
 public:
  // Borrows all arguments. The store must have reached `node`.
  BoundStep(Device& device, ValueStore& store, const Graph& graph, const Node& node);

  void Launch();
  // Whether later runs can leave it out.
  bool idle() const { return node_.kind == Node::Kind::kView || store_.Lasts(node_.output); }
  bool waits_for_host() const { return device_.has_streams() && !idle() && !copies_; }

 private:
  struct Copy {
    std::span<const std::byte> from;
    size_t to;
  };
  std::optional<std::vector<Copy>> PlanStridedCopy() const;
  std::optional<std::vector<Copy>> PlanConcat() const;
  void RunOnHost();

  Device& device_;
  ValueStore& store_;
  const Graph& graph_;
  const Node& node_;
  std::optional<std::vector<Copy>> copies_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_BOUND_NODE_H_
