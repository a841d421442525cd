// The wall time since a moment.
#ifndef ASSAY_RUNNER_BASE_STOPWATCH_H_
#define ASSAY_RUNNER_BASE_STOPWATCH_H_

#include <chrono>

namespace assay {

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
