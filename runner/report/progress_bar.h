// Shows the progress of a run on standard error. A terminal gets a bar with the time that is left,
// and a log gets a plain line every ten seconds.
#ifndef ASSAY_RUNNER_REPORT_PROGRESS_BAR_H_
#define ASSAY_RUNNER_REPORT_PROGRESS_BAR_H_

#include <chrono>
#include <string>

#include "runner/measure/progress.h"
#include "runner/report/style.h"

namespace assay {

class ProgressBar : public Progress {
 public:
  ProgressBar();

  void Begin(std::string_view phase, size_t tests, double work) override;
  void Advance(double work, bool failed) override;
  void Sampled(size_t pairs, double seconds_left) override;
  void Waiting(std::string_view id, double seconds) override;
  void End() override;

 private:
  using Clock = std::chrono::steady_clock;

  // Does nothing if it was shown a moment ago.
  void Show();

  bool terminal_;
  Style style_;
  std::string phase_;
  size_t tests_ = 0;
  size_t done_ = 0;
  size_t failed_ = 0;
  double work_ = 0;
  double work_done_ = 0;
  std::string sampling_;  // How far timing has come.
  Clock::time_point start_;
  Clock::time_point shown_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_PROGRESS_BAR_H_
