#include "runner/device/cpu/cpu_clock.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <ctime>

namespace assay {
namespace {

// A core that is shared changes hands several times as often.
constexpr double kTolerableNsPerSwitch = 20e6;

double CpuNs(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return 1e9 * static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec);
}

struct Usage {
  Usage() { getrusage(RUSAGE_SELF, &counts); }

  double thread_ns = CpuNs(CLOCK_THREAD_CPUTIME_ID);
  double process_ns = CpuNs(CLOCK_PROCESS_CPUTIME_ID);
  rusage counts = {};
};

double WallNs(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

Elapsed CpuClock::Time(const std::function<void()>& work) {
  if (own_ns_ < 0) {
    own_ns_ = WallNs([] {});
    for (int i = 0; i < 32; ++i) own_ns_ = std::min(own_ns_, WallNs([] {}));
  }
  const Usage before;
  const double wall_ns = WallNs(work);
  const Usage after;

  Elapsed elapsed = {.device_ns = std::max(wall_ns - own_ns_, 0.0), .wall_ns = wall_ns};
  const auto switches = static_cast<double>(after.counts.ru_nivcsw - before.counts.ru_nivcsw);
  elapsed.preempted = switches * kTolerableNsPerSwitch > wall_ns;
  const double thread_ns = after.thread_ns - before.thread_ns;
  const bool alone = after.process_ns - before.process_ns < 1.02 * thread_ns;
  if (switches > 0 && alone && after.counts.ru_nvcsw == before.counts.ru_nvcsw) {
    elapsed.device_ns = std::min(elapsed.device_ns, thread_ns);
  }
  return elapsed;
}

}  // namespace assay
