// The worker's end of its connection to the parent. protocol.h describes the connection.
#ifndef ASSAY_RUNNER_WORKER_IPC_WORKER_END_H_
#define ASSAY_RUNNER_WORKER_IPC_WORKER_END_H_

#include <unistd.h>

#include "runner/proto/worker.pb.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {

// A worker's ends of the three memory files.
struct WorkerFiles {
  MemoryFile inputs{kInputsFd};
  MemoryFile outputs{kOutputsFd};
  MemoryFile pages{kPagesFd};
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
    Send(kChannelFd, notice);
  }

  pid_t worker_ = getpid();
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_WORKER_END_H_
