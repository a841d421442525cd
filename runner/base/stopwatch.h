// The wall time since a moment, and the processor time that has been used.
#ifndef ASSAY_RUNNER_BASE_STOPWATCH_H_
#define ASSAY_RUNNER_BASE_STOPWATCH_H_

#include <chrono>
#include <ctime>

namespace assay {

// The processor time that a clock such as CLOCK_THREAD_CPUTIME_ID shows.
inline double CpuNs(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return 1e9 * static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec);
}

class Stopwatch {
 public:
  double Seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  double Nanoseconds() const { return 1e9 * Seconds(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_STOPWATCH_H_
