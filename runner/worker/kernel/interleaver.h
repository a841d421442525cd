// Makes short chunks of a parallel loop overlap, even on one core, so that a race between them
// shows. A timer interrupts the thread and puts it to sleep, at growing intervals.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_INTERLEAVER_H_
#define ASSAY_RUNNER_WORKER_KERNEL_INTERLEAVER_H_

#include <csignal>
#include <ctime>

namespace assay {

// Acts on the thread that made it, for as long as it lives.
class Interleaver {
 public:
  Interleaver();
  Interleaver(const Interleaver&) = delete;
  Interleaver& operator=(const Interleaver&) = delete;
  ~Interleaver();

 private:
  static void OnTimer(int signal, siginfo_t* info, void* context);
  void Arm();

  timer_t timer_ = {};
  volatile std::sig_atomic_t active_ = 0;
  long interval_ns_ = 10000;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_INTERLEAVER_H_
