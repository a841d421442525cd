// The parent's end of a worker: it starts the process, sends it requests, and turns a crash, a hang
// or runaway memory into an ordinary reply. ../protocol.h describes the connection.
#ifndef ASSAY_RUNNER_WORKER_IPC_PARENT_WORKER_H_
#define ASSAY_RUNNER_WORKER_IPC_PARENT_WORKER_H_

#include <atomic>
#include <optional>
#include <string>
#include <string_view>

#include "runner/base/handles.h"
#include "runner/proto/worker.pb.h"
#include "runner/worker/ipc/parent/printed.h"
#include "runner/worker/ipc/parent/process.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {

// Something that holds kernels or ops, such as a plugin or a test program, and the way to start a
// worker for it.
struct Source {
  double WarmUpSeconds() const { return warm_up_seconds > 0 ? warm_up_seconds : 300; }
  // The same source, with workers that come from `untimed_server` if it has one.
  Source Untimed() const {
    Source source = *this;
    if (untimed_server != nullptr) source.command.server = untimed_server;
    return source;
  }

  std::string label;   // As the user would write it.
  std::string plugin;  // Its absolute path, or empty when the command holds the kernels itself.
  Command command;
  bool built_in = false;
  // Its kernels are only timed against others, and the run goes on if it does not load.
  bool comparands_only = false;
  bool python = false;         // The command is an interpreter, which is slow to start.
  double warm_up_seconds = 0;  // For each warm-up, and for loading Python. Zero for the default.
  // It imports a Python plugin once for the whole run. Timed workers do not come from it, since
  // they must not share one layout of memory.
  std::shared_ptr<ForkServer> untimed_server = {};
};

// Owns the three memory files. Workers that are given the same Exchange share them.
class Exchange {
 public:
  Exchange();

  int inputs() const { return inputs_.get(); }
  int outputs() const { return outputs_.get(); }
  // When two kernels are timed side by side, both keep their operands here, on the same pages.
  int pages() const { return pages_.get(); }
  // Empties the files to give their memory back. No worker may be using them.
  void Release() const;

 private:
  Fd inputs_;
  Fd outputs_;
  Fd pages_;
};

// Worker::Call throws this once the `stop` flag of its limits is set.
struct Interrupted {};

// A worker that takes longer than this over one request, or uses more memory, is killed.
struct ResourceLimits {
  double seconds;
  double bytes;  // Of the worker's private memory.
  const std::atomic<bool>* stop = nullptr;
  // Whether the seconds start again each time that a simulator reports progress.
  bool renewable = false;
};

// Such as "crashed with SIGSEGV (segmentation fault)".
std::string DescribeSignal(int signal);

class Worker {
 public:
  Worker(const Source& source, const Exchange& exchange);

  // Sends a request and waits for the reply. A crash, a hang or exhausted memory ends the worker
  // and comes back as the reply's fault, as does any fault that the worker reports itself. A fault
  // with the cause NONE means that the user's input was bad. Time spent in a warm-up has its own
  // limit, and does not count against `limits`.
  proto::Reply Call(const proto::Request& request, const ResourceLimits& limits);
  bool alive() const { return alive_; }
  const Process& process() const { return *process_; }
  // A few thousand bytes of what the worker printed during the latest call.
  std::string output() const;

 private:
  void DrainOutput();
  proto::Reply Ended();
  proto::Reply Stop(proto::Cause cause, const std::string& message);

  Fd channel_;
  Fd printed_;
  std::optional<Process> process_;
  Printed output_;
  std::string waiting_;  // See kWaitingMark.
  double warm_up_seconds_;
  bool alive_ = true;
};

inline bool IsPythonFile(std::string_view path) { return path.ends_with(".py"); }

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_PARENT_WORKER_H_
