// What the system knows about this process and a clock does not: how long its threads waited for a
// core, which of them are running, and how much memory it has held.
#ifndef ASSAY_RUNNER_WORKER_TIMING_PROCESS_WATCH_H_
#define ASSAY_RUNNER_WORKER_TIMING_PROCESS_WATCH_H_

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "runner/base/stopwatch.h"

namespace assay {

// Tells the machine's stalls from a kernel's own. A thread that sleeps, takes a lock or faults in
// pages is not waiting for a core, and one that waits for another of the process has itself to
// blame.
class CoreWaits {
 public:
  // The process is confined to this many cores.
  explicit CoreWaits(int cores);

  struct Times {
    double off_core_ns;   // In which the calling thread has not run, for whatever reason.
    double by_others_ns;  // For which other programs have kept its threads waiting.
  };
  // Since this was made, on the same thread.
  Times Read() const;

 private:
  int cores_;
  std::map<std::string, double> before_ns_;  // By thread.
  double process_before_ns_;
  double thread_before_ns_;
  Stopwatch watch_;
};

// The private memory that the process comes to hold after this was made. There is one peak for the
// whole process, so only the newest of these is right.
class PeakMemory {
 public:
  PeakMemory();

  // Nothing where the system does not let the peak be reset.
  std::optional<double> Bytes() const;
  // Calls `work`, whose memory does not count.
  void LeaveOut(const std::function<void()>& work);

 private:
  std::optional<double> before_bytes_;
  double earlier_peak_bytes_ = 0;
};

// How many other threads go on running while the caller rests. It returns as soon as none does.
int CountSpinningThreads();

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_TIMING_PROCESS_WATCH_H_
