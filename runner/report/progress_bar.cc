#include "runner/report/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>

#include "runner/base/text.h"

namespace assay {
namespace {

constexpr int kBarWidth = 24;
constexpr std::string_view kClearLine = "\r\033[K";

std::string Duration(double seconds) {
  return seconds < 100 ? fmt::format("{:.0f} s", std::ceil(seconds))
                       : fmt::format("{:.0f} min", seconds / 60);
}

}  // namespace

ProgressBar::ProgressBar()
    : terminal_(IsTerminal(STDERR_FILENO)), style_(Style::For(STDERR_FILENO)) {}

void ProgressBar::Begin(std::string_view phase, size_t tests, double work) {
  phase_ = phase;
  tests_ = tests;
  work_ = work;
  done_ = failed_ = 0;
  work_done_ = 0;
  sampling_.clear();
  start_ = shown_ = Clock::now();
  std::cerr << fmt::format("{} {}{}", phase, Count(static_cast<int64_t>(tests), "test"),
                           terminal_ ? "" : "\n");
}

void ProgressBar::Advance(double work, bool failed) {
  ++done_;
  failed_ += failed ? 1 : 0;
  work_done_ += work;
  Show();
}

void ProgressBar::Sampled(size_t pairs, double seconds_left) {
  sampling_ = fmt::format(", pair {}, up to {} left", pairs, Duration(seconds_left));
  Show();
}

void ProgressBar::Show() {
  const Clock::time_point now = Clock::now();
  if (now - shown_ < std::chrono::milliseconds(terminal_ ? 100 : 10000)) return;
  shown_ = now;
  const double share = work_ > 0 ? std::min(work_done_ / work_, 1.0)
                                 : static_cast<double>(done_) / static_cast<double>(tests_);
  const double left = std::chrono::duration<double>(now - start_).count() * (1 - share) / share;
  const std::string status = fmt::format(
      "{}/{}{}{}", done_, tests_,
      failed_ > 0 ? ", " + style_.Of(proto::FAIL, fmt::format("{} failing", failed_)) : "",
      work_ > 0 ? ", " + Duration(left) + " left" : sampling_);
  if (!terminal_) {
    std::cerr << fmt::format("{} {}\n", phase_, status);
    return;
  }
  const std::string filled(static_cast<size_t>(share * kBarWidth), '=');
  std::cerr << fmt::format("{}{} [{:{}}] {}", kClearLine, phase_, filled, kBarWidth, status);
}

void ProgressBar::Waiting(std::string_view id, double seconds) {
  std::cerr << fmt::format("{}{} has been running for {:.0f} s\n", terminal_ ? kClearLine : "",
                           Printable(id), seconds);
}

void ProgressBar::End() {
  if (terminal_) std::cerr << kClearLine;
}

}  // namespace assay
