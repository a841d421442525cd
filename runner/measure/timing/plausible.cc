#include "runner/measure/timing/plausible.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/text.h"

namespace assay {
namespace {

// For one core at 8 GHz: three 64-byte accesses and four 512-bit FMAs of 16-bit numbers a cycle.
constexpr double kCoreBytesPerNs = 8 * 192;
constexpr double kCoreFlopsPerNs = 8 * 256;
constexpr double kMatrixUnitGain = 16;

constexpr double kGpuFlopsPerNs = 5e7;
constexpr double kGpuCacheBytes = 512e6;
constexpr double kGpuCacheGain = 20;

}  // namespace

std::optional<SpeedFinding> FindImpossibleSpeed(const proto::Timing& timing, LeastWork work,
                                                const proto::Environment& environment) {
  double most_bytes = kCoreBytesPerNs * timing.threads();
  double most_flops = kCoreFlopsPerNs * timing.threads();
  if (environment.device() != "cpu") {
    most_bytes = environment.peak_bytes_per_second() / 1e9 *
                 (work.bytes > 4 * kGpuCacheBytes ? 1.5 : kGpuCacheGain);
    most_flops = kGpuFlopsPerNs;
  } else if (std::ranges::count(environment.tags(), "amx") +
                 std::ranges::count(environment.tags(), "neon") >
             0) {
    most_flops *= kMatrixUnitGain;
  }
  const double bytes = work.bytes / timing.median_ns();
  const double flops = work.flops / timing.median_ns();
  const bool too_many_bytes = most_bytes > 0 && bytes > most_bytes;
  if (!too_many_bytes && flops <= most_flops) return {};
  return SpeedFinding{
      proto::INCONCLUSIVE, proto::IMPOSSIBLE_SPEED,
      fmt::format(
          "{} a call would be {:.0f} {}, which this device cannot reach; the kernel skips its work "
          "or finishes it after it returns, so its time is not believed",
          FormatNanoseconds(timing.median_ns()), too_many_bytes ? bytes : flops,
          too_many_bytes ? "GB/s" : "GFLOP/s")};
}

}  // namespace assay
