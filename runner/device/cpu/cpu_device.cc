#include "runner/device/cpu/cpu_device.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "runner/base/handles.h"
#include "runner/base/machine.h"
#include "runner/base/stopwatch.h"
#include "runner/device/cpu/cpu_identity.h"

namespace assay {
namespace {

// Memory between two wide fences of inaccessible pages, so that an overrun faults.
class FencedPages : public Block {
 public:
  explicit FencedPages(size_t bytes)
      : size_(RoundUp(std::max<size_t>(bytes, 1), sysconf(_SC_PAGESIZE))),
        mapping_(size_ + 2 * kFence, PROT_NONE) {
    if (mprotect(mapping_.data() + kFence, size_, PROT_READ | PROT_WRITE) != 0) {
      throw std::bad_alloc();
    }
    PreferHugePages({mapping_.data() + kFence, size_});
  }

  std::span<std::byte> bytes() const override { return {mapping_.data() + kFence, size_}; }

 private:
  static constexpr size_t kFence = size_t{4} << 20U;

  size_t size_;
  Mapping mapping_;
};

// A sample counts as preempted if it lost its core more often than once in this time. A core that
// another program shares changes hands several times as often.
constexpr double kTolerableNsPerSwitch = 20e6;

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

proto::Environment CpuDevice::Identify() { return IdentifyCpu(); }

std::unique_ptr<Block> CpuDevice::Allocate(size_t bytes) {
  return std::make_unique<FencedPages>(bytes);
}

void CpuDevice::Fill(std::span<std::byte> memory, std::byte value) {
  std::fill_n(memory.data(), memory.size(), value);
}

void CpuDevice::Upload(std::span<const std::byte> from, std::byte* to) {
  std::copy_n(from.data(), from.size(), to);
}

std::span<const std::byte> CpuDevice::Read(std::span<const std::byte> memory,
                                           std::vector<std::byte>& /*staging*/) {
  return memory;
}

Elapsed CpuDevice::Time(const std::function<void()>& launch) {
  if (clock_ns_ < 0) {
    clock_ns_ = WallNs([] {});
    for (int i = 0; i < 32; ++i) clock_ns_ = std::min(clock_ns_, WallNs([] {}));
  }
  const Usage before;
  const double wall_ns = WallNs(launch);
  const Usage after;

  Elapsed elapsed = {.device_ns = std::max(wall_ns - clock_ns_, 0.0), .wall_ns = wall_ns};
  const auto switches = static_cast<double>(after.counts.ru_nivcsw - before.counts.ru_nivcsw);
  elapsed.preempted = switches * kTolerableNsPerSwitch > wall_ns;
  const double thread_ns = after.thread_ns - before.thread_ns;
  elapsed.off_core_ns = std::max(wall_ns - thread_ns, 0.0);
  const bool alone = after.process_ns - before.process_ns < 1.02 * thread_ns;
  if (switches > 0 && alone && after.counts.ru_nvcsw == before.counts.ru_nvcsw) {
    elapsed.device_ns = std::min(elapsed.device_ns, thread_ns);
  }
  return elapsed;
}

}  // namespace assay
