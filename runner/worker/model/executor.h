// Runs a model's graph in a kernel worker, with a kernel on each op's node.
//
// The first run binds the nodes to kernels. The candidates for a node are tried in turn on its real
// inputs, because a kernel may decline as late as in its call. An accuracy test goes node by node
// with Next and Step, so that the reference worker can check each one. Timing calls Finish once and
// then Launch. Every function may throw Fault.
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

// What the worker's main loop lends to a model.
struct ModelHost {
  // Returns the plugin at a path (a Source::plugin), and loads it if this worker has not yet.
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
  // Makes that call with the checks of a kernel test. If the kernel declines, Next offers the same
  // node to the next candidate.
  proto::NodeFacts Step();
  // Makes all calls that are left, without checks.
  void Finish();
  // After a run, writes the model's outputs to the outputs file, at their OutputOffsets.
  void Store();
  // After a run, returns which kernels took the nodes, the counters, and samples of the outputs.
  proto::ModelFacts Describe();
  // Begins another run.
  void Rewind();

  // Calls ValueStore::Write for each of the graph's inputs.
  void WriteInputs(bool shifted);
  // After a run, fills with poison the outputs that a Launch must write again.
  void PoisonOutputs();

  // After a run, these start all nodes, or one, again without waiting. Call them through the
  // device's Execute or Time.
  void Launch();
  void Launch(size_t position);
  // Whether Launch has nothing to do for the node.
  bool Idle(size_t position) const;
  // How many built-in steps make a GPU wait for the host.
  int64_t CountHostSteps() const;

  const Graph& graph() const { return graph_; }
  Device& device() const { return resources_.device(); }

 private:
  // What is bound to one node.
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
