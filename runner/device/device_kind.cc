#include "runner/device/device_kind.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/fault.h"
#include "runner/base/problem.h"
#include "runner/device/cpu/cpu_device.h"
#include "runner/device/cuda/cuda_device.h"
#include "runner/device/hardware.h"

namespace assay {
namespace {

// The largest case that a simulator runs unasked. The cases for grid limits are within both.
constexpr double kMostSimulatedFlops = 1e8;
constexpr double kMostSimulatedElements = 8e6;

// One core at 8 GHz, with three 64-byte accesses and four 512-bit FMAs of 16-bit numbers a cycle.
constexpr double kCoreBytesPerNs = 8 * 192;
constexpr double kCoreFlopsPerNs = 8 * 256;
// How much faster a core with a matrix unit may be.
constexpr double kMatrixUnitGain = 16;

constexpr double kGpuFlopsPerNs = 5e7;
// Data of up to four times the largest cache may partly come from it, and so beat the memory's
// bandwidth by far. Larger data can beat it only a little.
constexpr double kGpuCachedBytes = 4 * 512e6;
constexpr double kGpuCachedGain = 20;
constexpr double kGpuUncachedGain = 1.5;

DeviceKind CpuKind() {
  return {.name = "cpu",
          .is_cpu = true,
          .plain_kernel = "eigen",
          .optional_backends = {"onednn"},
          .library_backends = {"onednn"},
          .open = []() -> std::unique_ptr<Device> { return std::make_unique<CpuDevice>(); }};
}

}  // namespace

std::string DeviceKind::ShowOnly(std::string_view gpu) const {
  return fmt::format("{}={}", visible_variable, gpu);
}

const std::vector<DeviceKind>& DeviceKinds() {
  static const std::vector<DeviceKind> kinds = {CpuKind(), cuda::GpuKind(), cuda::SimulatorKind()};
  return kinds;
}

const DeviceKind& KindOf(std::string_view device) {
  static const DeviceKind unknown;
  const auto found = std::ranges::find(DeviceKinds(), device, &DeviceKind::name);
  return found != DeviceKinds().end() ? *found : unknown;
}

std::unique_ptr<Device> OpenDevice(std::string_view device) {
  const DeviceKind& kind = KindOf(device);
  if (kind.open == nullptr) throw Fault(proto::UNAVAILABLE, "this build has no support for it");
  return kind.open();
}

const DeviceKind& GpuKindFor(std::string_view device) {
  const DeviceKind& named = KindOf(device);
  return named.is_gpu ? named : *std::ranges::find_if(DeviceKinds(), &DeviceKind::is_gpu);
}

std::optional<proto::Fault> WhyKernelIsSkipped(const proto::Traits& traits,
                                               const proto::Environment& environment,
                                               bool library_on) {
  proto::Fault why;
  if (!HardwareMatches(traits.hardware(), environment)) {
    why.set_cause(proto::UNAVAILABLE);
    why.set_message("needs " + traits.hardware());
  } else if (traits.uses_cudnn() && !library_on) {
    why.set_cause(proto::CUDNN_OFF);
    why.set_message("cuDNN is off for accuracy; --cudnn turns it on");
  } else {
    return std::nullopt;
  }
  return why;
}

std::optional<std::string> WhyTooLargeFor(const DeviceKind& kind, const proto::Case& instance) {
  if (!kind.is_simulated) return std::nullopt;
  double elements = 0;
  for (const proto::Tensor& tensor : instance.operands())
    elements += static_cast<double>(Elements(tensor));
  if (instance.flops() <= kMostSimulatedFlops && elements <= kMostSimulatedElements)
    return std::nullopt;
  return fmt::format(
      "too large for {}, at over {:g} million FLOPs or {:g} million elements; --huge runs it",
      kind.name, kMostSimulatedFlops / 1e6, kMostSimulatedElements / 1e6);
}

SpeedCeiling SpeedCeilingOf(const proto::Environment& environment, double threads, double bytes) {
  if (!KindOf(environment.device()).is_cpu) {
    const double gain = bytes > kGpuCachedBytes ? kGpuUncachedGain : kGpuCachedGain;
    return {environment.peak_bytes_per_second() / 1e9 * gain, kGpuFlopsPerNs};
  }
  const bool matrix_unit = std::ranges::any_of(
      environment.tags(), [](const std::string& tag) { return tag == "amx" || tag == "neon"; });
  return {kCoreBytesPerNs * threads,
          kCoreFlopsPerNs * threads * (matrix_unit ? kMatrixUnitGain : 1)};
}

}  // namespace assay
