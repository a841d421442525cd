// The worker's end of its connection to the parent. protocol.h describes the connection.
#ifndef ASSAY_RUNNER_WORKER_IPC_WORKER_END_H_
#define ASSAY_RUNNER_WORKER_IPC_WORKER_END_H_

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <string>

#include "runner/proto/worker.pb.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {

// Where this worker has the descriptor that protocol.h calls `usual`.
inline int WorkerFd(int usual) {
  static const int shift = [] {
    const char* first = std::getenv(kFirstFdVariable);
    const int by = first != nullptr ? std::stoi(first) - kChannelFd : 0;
    unsetenv(kFirstFdVariable);
    return by;
  }();
  return usual + shift;
}

// Whether `assay debug` has started this worker. The first call must come before the worker removes
// its variable.
inline bool IsDebugged() {
  static const bool debugged = [] {
    const char* value = std::getenv(kWorkerVariable);
    return value != nullptr && value == kDebugged;
  }();
  return debugged;
}

// Tells the parent, at most once a second, that a slow call gets on.
inline void NoticeProgress() {
  static auto last = std::chrono::steady_clock::now();
  const auto now = std::chrono::steady_clock::now();
  if (now - last < std::chrono::seconds(1)) return;
  last = now;
  proto::Reply notice;
  notice.set_progress(true);
  Send(WorkerFd(kChannelFd), notice);
}

// A worker's ends of the three memory files.
struct WorkerFiles {
  MemoryFile inputs{WorkerFd(kInputsFd)};
  MemoryFile outputs{WorkerFd(kOutputsFd)};
  MemoryFile pages{WorkerFd(kPagesFd)};
};

// Tells the parent that a kernel is warming up, which may include compiling it. While one of these
// lives, the parent applies --warmup-timeout in place of the test's timeout. They do not nest.
class WarmUpNotice {
 public:
  WarmUpNotice() { Announce(true); }
  WarmUpNotice(const WarmUpNotice&) = delete;
  WarmUpNotice& operator=(const WarmUpNotice&) = delete;
  ~WarmUpNotice() {
    // A kernel may have forked, and returned in both processes.
    if (getpid() == worker_) Announce(false);
  }

 private:
  static void Announce(bool warming_up) {
    proto::Reply notice;
    notice.set_warming_up(warming_up);
    Send(WorkerFd(kChannelFd), notice);
  }

  pid_t worker_ = getpid();
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_WORKER_END_H_
