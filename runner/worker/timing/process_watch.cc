#include "runner/worker/timing/process_watch.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <limits>
#include <thread>
#include <vector>

#include "runner/base/machine.h"

namespace assay {
namespace {

// Thread pools spin for a while by design. Intel's OpenMP does so longest, for 200 ms.
constexpr std::chrono::milliseconds kLongestSpin(300);

std::vector<std::filesystem::path> ThreadFolders() {
  std::error_code absent;
  return {std::filesystem::directory_iterator("/proc/self/task", absent), {}};
}

std::map<std::string, double> WaitsOfThreads() {
  std::map<std::string, double> waits;
  for (const std::filesystem::path& thread : ThreadFolders()) {
    double running_ns = 0;
    std::ifstream(thread / "schedstat") >> running_ns >> waits[thread];
  }
  return waits;
}

std::map<std::string, double> MemoryBytes() {
  std::map<std::string, double> bytes;
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word != "VmHWM:" && !word.starts_with("Rss")) continue;
    status >> bytes[word];
    bytes[word] *= 1024;
  }
  return bytes;
}

bool ResetPeak() {
  constexpr int kResetPeak = 5;
  return static_cast<bool>(std::ofstream("/proc/self/clear_refs") << kResetPeak << std::flush);
}

}  // namespace

CoreWaits::CoreWaits(int cores)
    : cores_(cores),
      before_ns_(WaitsOfThreads()),
      process_before_ns_(CpuNs(CLOCK_PROCESS_CPUTIME_ID)),
      thread_before_ns_(CpuNs(CLOCK_THREAD_CPUTIME_ID)) {}

CoreWaits::Times CoreWaits::Read() const {
  const double wall = watch_.Nanoseconds();
  const double off_core = wall - (CpuNs(CLOCK_THREAD_CPUTIME_ID) - thread_before_ns_);
  const double unused = cores_ * wall - (CpuNs(CLOCK_PROCESS_CPUTIME_ID) - process_before_ns_);
  // A call lasts until its last thread has finished, so each thread's wait may have held it up.
  double sum = 0;
  for (const auto& [thread, ns] : WaitsOfThreads()) {
    const auto before = before_ns_.find(thread);
    sum += std::max(ns - (before == before_ns_.end() ? 0 : before->second), 0.0);
  }
  return {off_core, std::clamp(unused, 0.0, sum)};
}

PeakMemory::PeakMemory() {
  // What earlier tests have freed would be used again unseen.
  malloc_trim(0);
  if (ResetPeak()) before_bytes_ = MemoryBytes()["RssAnon:"];
}

std::optional<double> PeakMemory::Bytes() const {
  if (!before_bytes_) return {};
  // Code lies in files, and operands in shared memory.
  std::map<std::string, double> now = MemoryBytes();
  return std::max(now["VmHWM:"] - now["RssFile:"] - now["RssShmem:"] - *before_bytes_,
                  earlier_peak_bytes_);
}

void PeakMemory::LeaveOut(const std::function<void()>& work) {
  earlier_peak_bytes_ = Bytes().value_or(0);
  const double held = MemoryBytes()["RssAnon:"];
  work();
  if (before_bytes_ && ResetPeak()) *before_bytes_ += MemoryBytes()["RssAnon:"] - held;
}

int CountSpinningThreads() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestSpin;
  const std::string own = std::to_string(gettid());
  int fewest = std::numeric_limits<int>::max();
  while (true) {
    int running = 0;
    for (const std::filesystem::path& thread : ThreadFolders()) {
      if (thread.filename() != own && StateOfThread(thread) == 'R') ++running;
    }
    fewest = std::min(fewest, running);
    if (fewest == 0 || std::chrono::steady_clock::now() > deadline) return fewest;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace assay
