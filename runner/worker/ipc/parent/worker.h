// The runner's side of one worker process.
#ifndef ASSAY_RUNNER_WORKER_IPC_PARENT_WORKER_H_
#define ASSAY_RUNNER_WORKER_IPC_PARENT_WORKER_H_

#include <atomic>
#include <optional>
#include <string>

#include "runner/base/handles.h"
#include "runner/proto/worker.pb.h"
#include "runner/worker/ipc/parent/process.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {

// A place that holds kernels or ops, and how to start a worker for it.
struct Source {
  double WarmUpSeconds() const { return warm_up_seconds > 0 ? warm_up_seconds : 300; }

  std::string label;   // As the user would write it.
  std::string plugin;  // Its absolute path, or empty when the command holds the kernels itself.
  Command command;
  bool built_in = false;
  bool rival_only = false;     // It has no tests of its own, and the run can do without it.
  bool python = false;         // The command is an interpreter, which is slow to start.
  double warm_up_seconds = 0;  // For each warm-up, and for loading Python. Zero for the default.
};

// The runner's end. Workers inherit the descriptors.
class Exchange {
 public:
  Exchange();

  int inputs() const { return inputs_.get(); }
  int outputs() const { return outputs_.get(); }
  // Holds the operands of what is timed, so that both sides of a pair use the same pages.
  int pages() const { return pages_.get(); }
  // Gives the memory back. No worker may be using it.
  void Release() const;

 private:
  Fd inputs_;
  Fd outputs_;
  Fd pages_;
};

// Thrown by a waiting call once its `stop` is set.
struct Interrupted {};

struct ResourceLimits {
  double seconds;
  double bytes;  // Of the worker's private memory.
  const std::atomic<bool>* stop = nullptr;
};

class Worker {
 public:
  Worker(const Source& source, const Exchange& exchange);

  // A crash, a hang or exhausted memory ends the worker and comes back as the reply's fault, as
  // does any fault that the worker reports. One with the cause NONE is bad input. A warm-up
  // has its own time, which does not count against `limits`.
  proto::Reply Call(const proto::Request& request, const ResourceLimits& limits);
  bool alive() const { return alive_; }
  const Process& process() const { return *process_; }
  // The end of what the worker printed during the last call.
  const std::string& output() const { return output_; }

 private:
  void DrainOutput();
  proto::Reply Ended();
  proto::Reply Stop(proto::Cause cause, const std::string& message);

  Fd channel_;
  Fd printed_;
  std::optional<Process> process_;
  std::string output_;
  double warm_up_seconds_;
  bool alive_ = true;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_PARENT_WORKER_H_
