// How a front follows a run. Calls never overlap.
#ifndef ASSAY_RUNNER_MEASURE_PROGRESS_H_
#define ASSAY_RUNNER_MEASURE_PROGRESS_H_

#include <cstddef>
#include <string_view>

namespace assay {

class Progress {
 public:
  virtual ~Progress() = default;

  // `work` is in the units of Advance, roughly proportional to time, or zero if that is unknown.
  virtual void Begin(std::string_view /*phase*/, size_t /*tests*/, double /*work*/) {}
  virtual void Advance(double /*work*/, bool /*failed*/) {}
  // While timing, a test has had this many pairs of processes. Undecided tests may go on for about
  // `seconds_left`.
  virtual void Sampled(size_t /*pairs*/, double /*seconds_left*/) {}
  // A test has been running for this long.
  virtual void Waiting(std::string_view /*id*/, double /*seconds*/) {}
  virtual void End() {}
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_PROGRESS_H_
