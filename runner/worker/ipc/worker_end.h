// The memory files through which a reference worker and a kernel worker pass tensors.
//
// The inputs file holds a problem's packed inputs. The outputs file holds one slot of packed
// outputs for each run that is kept. The reference's answer is in neither, and a kernel worker
// maps only the inputs, read-only, so no kernel can find an answer or spoil a comparison.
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

// While one lives in a worker, the runner applies the warm-up's timeout. They do not nest.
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
