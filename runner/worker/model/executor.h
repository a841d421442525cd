// Runs a graph in a worker. The first run binds each node: kernels are tried in turn, on the node's
// real inputs, since one may decline as late as in its call. Every function may throw Fault.
#ifndef ASSAY_RUNNER_WORKER_MODEL_EXECUTOR_H_
#define ASSAY_RUNNER_WORKER_MODEL_EXECUTOR_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/plugin.h"
#include "runner/worker/model/bound_node.h"

namespace assay {

struct ModelHost {
  // Takes a Source::plugin, and loads it beside the others the first time.
  std::function<const Plugin&(const std::string&)> plugin;
  std::function<DeviceResources&(const std::string& device)> resources;
  WorkerFiles& files;
};

class Executor {
 public:
  // Borrows `host`.
  Executor(const ModelHost& host, proto::BoundModel model, ThreadPool::Options threading);

  // Runs the built-in steps that are due, and says which call comes next, if any.
  std::optional<proto::NodeCall> Next();
  // Makes that call, with checks. If the kernel declines, the next call is another kernel's.
  proto::NodeFacts Step();
  // Makes all calls that are left, without checks.
  void Finish();
  // After a run: writes its outputs to the outputs file, as OutputOffsets says.
  void Store();
  // After a run: its bindings, counters and outputs.
  proto::ModelFacts Describe();
  // Begins another run.
  void Rewind();

  // As ValueStore::Write, for all of the graph's inputs.
  void WriteInputs(bool shifted);
  // After a run: spoils those outputs that a Launch must write.
  void PoisonOutputs();

  // These start nodes again, after a run. Call them through the device's Execute or Time.
  void Launch();
  void Launch(size_t position);
  bool Idle(size_t position) const;
  // How many built-in steps make an offloaded device wait for the host.
  int64_t CountHostSteps() const;

  const Graph& graph() const { return graph_; }
  Device& device() const { return resources_.device(); }

 private:
  struct Stage {
    std::unique_ptr<BoundStep> step;
    std::unique_ptr<BoundOp> op;
    int candidate = -1;
    bool bound = false;  // Its kernel has run it.
    bool declined = false;
  };

  void RunStepNode(Stage& stage);
  void ChooseKernel(Stage& stage);
  void Decline(Stage& stage, const std::string& reason);
  proto::NodeCall CallOf(const Stage& stage) const;
  // Binds the node if need be and calls `run`. Returns the refusal of a kernel that declines.
  std::optional<proto::Fault> Attempt(const std::function<void(BoundOp&)>& run);

  const ModelHost& host_;
  proto::BoundModel model_;
  ThreadPool::Options threading_;
  DeviceResources& resources_;
  Graph graph_;
  ValueStore store_;
  std::vector<Stage> stages_;
  size_t position_ = 0;
  uint32_t run_ = 1;
  proto::ModelRun tally_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_EXECUTOR_H_
