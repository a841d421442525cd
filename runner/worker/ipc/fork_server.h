// Starts workers by forking an interpreter that has done its imports.
//
// A kernel gets a fresh worker after each failure and before each `-after` test, and importing
// PyTorch takes seconds. The server is python/assay/_fork_server.py. It has run no kernel, and it
// refuses if the imports have started CUDA or threads. It belongs to the thread that made it.
#ifndef ASSAY_RUNNER_WORKER_IPC_FORK_SERVER_H_
#define ASSAY_RUNNER_WORKER_IPC_FORK_SERVER_H_

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "runner/worker/ipc/process.h"

namespace assay {

class ForkServer {
 public:
  // Starts `worker`'s command as a server, and waits up to `seconds` for it.
  ForkServer(Command worker, double seconds, const std::atomic<bool>* stop);

  // As Process does. Returns -1 if there is no server, and then the worker has to be exec'd.
  pid_t Start(const std::vector<int>& fds);
  bool HasEnded(pid_t pid);
  // Waits for it, and returns the status as waitpid gives it.
  int Reap(pid_t pid);

 private:
  enum class Verb : uint8_t { kStart, kHasEnded, kReap };

  // Nothing once the server has gone, which takes its workers with it.
  std::optional<int32_t> Ask(Verb verb, pid_t pid, const std::vector<int>& fds = {});
  std::optional<int32_t> Await(double seconds, const std::atomic<bool>* stop);

  Fd channel_;
  std::optional<Process> process_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_FORK_SERVER_H_
