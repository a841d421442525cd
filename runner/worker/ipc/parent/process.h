// How the parent starts, pauses and kills child processes, so that none outlives its owner.
#ifndef ASSAY_RUNNER_WORKER_IPC_PARENT_PROCESS_H_
#define ASSAY_RUNNER_WORKER_IPC_PARENT_PROCESS_H_

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runner/base/handles.h"

namespace assay {

class ForkServer;

// For workers that are not timed. Idle OpenMP threads that spin would starve the others.
inline constexpr const char* kPassiveOpenMp = "OMP_WAIT_POLICY=passive";

struct Command {
  std::vector<std::string> arguments;  // The first is the program's path.
  // Changes to this process's environment: "NAME=value" sets a variable, and "NAME" removes it.
  std::vector<std::string> environment;
  std::string folder = {};  // Where it starts, if not in this process's working folder.
  // If set, this server is asked to start it first.
  std::shared_ptr<ForkServer> server = {};
  // It stays in this process's group and reads its standard input, so it can use the terminal.
  // While it lives, Ctrl-C is for it alone.
  bool interactive = false;
};

// The child leads its own process group, which is killed with it. It also dies with the thread
// that started it, so that thread must outlive this object.
class Process {
 public:
  // The child has `fds[i]` as its descriptor i + 1, and reads nothing from descriptor 0.
  Process(const Command& command, const std::vector<int>& fds);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { Kill(); }

  pid_t pid() const { return pid_; }
  // Stops all its threads and children, and returns once it has stopped or ended.
  void Pause() const;
  void Resume() const;
  bool HasEnded() const;
  // Returns the status as waitpid gives it.
  int Kill();
  // The resident memory that the child shares with no other process.
  double ResidentBytes() const;

 private:
  pid_t pid_ = -1;
  int status_ = 0;
  std::optional<struct sigaction> on_interrupt_;  // To put back after an interactive child.
  double inherited_bytes_ = 0;  // What it shares with the server that has forked it.
  // The server that started the child, or null if this process did.
  std::shared_ptr<ForkServer> server_;
};

// Starts Python workers quickly, by forking an interpreter that has already done its imports. A
// kernel gets a fresh worker after each failure and before each `-after` test, and importing
// PyTorch takes seconds.
//
// The server is python/assay/_fork_server.py. It runs no kernel itself, and it refuses to serve if
// the imports have opened a GPU or started threads. It ends with the thread that made it.
class ForkServer {
 public:
  // Starts `worker`'s command as a server. The first request waits up to `seconds` for it.
  ForkServer(Command worker, double seconds, const std::atomic<bool>* stop);
  // Uses a server that is ready at the other end of `channel`, and that outlives this process.
  explicit ForkServer(Fd channel) : channel_(std::move(channel)) {}

  // Starts a worker with `fds`, as Process does. Returns -1 if the server has gone or has refused,
  // and then the caller must start the worker itself.
  pid_t Start(const std::vector<int>& fds);
  bool HasEnded(pid_t pid);
  // Waits for the worker to end, and returns its status as waitpid gives it.
  int Reap(pid_t pid);

 private:
  enum class Verb : uint8_t { kStart, kHasEnded, kReap };

  // These return nothing once the server has gone. Its workers end with it.
  std::optional<int32_t> Ask(Verb verb, pid_t pid, const std::vector<int>& fds = {});
  std::optional<int32_t> Await(double seconds, const std::atomic<bool>* stop);

  std::mutex mutex_;
  Fd channel_;
  double start_seconds_ = 0;  // Zero once it is ready.
  const std::atomic<bool>* stop_ = nullptr;
  bool gone_ = false;
  std::optional<Process> process_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_PARENT_PROCESS_H_
