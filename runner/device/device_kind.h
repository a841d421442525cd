// Every rule that depends on the kind of device that a kernel runs on. The rest of the runner asks
// here, as in `KindOf(result.device()).is_gpu`, and never compares a device's name with a vendor's.
// A new kind of device is one more DeviceKind, listed in DeviceKinds().
#ifndef ASSAY_RUNNER_DEVICE_DEVICE_KIND_H_
#define ASSAY_RUNNER_DEVICE_DEVICE_KIND_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runner/device/device.h"
#include "runner/proto/catalogue.pb.h"
#include "runner/proto/result.pb.h"
#include "runner/proto/worker.pb.h"

namespace assay {

struct DeviceKind {
  // The environment setting, as NAME=VALUE, under which a process sees only the GPU `gpu`.
  std::string ShowOnly(std::string_view gpu) const;

  // The name that kernels declare and --device takes.
  std::string name{};

  // At most one of these three is true. A simulator runs GPU code on the host, and is so slow that
  // a run includes it only when it is named.
  bool is_cpu = false;
  bool is_gpu = false;
  bool is_simulated = false;

  // The built-in kernel that every op has on this device, such as `eigen`.
  std::string plain_kernel{};
  // The built-in backends that a build has only if it found their libraries.
  std::vector<std::string> optional_backends{};
  // Those of them whose arithmetic is a library's, which chooses it by its version and the
  // hardware.
  std::vector<std::string> library_backends{};
  // Opens the device in this process. Throws Fault.
  std::unique_ptr<Device> (*open)() = nullptr;

  // The remaining members are set only for GPUs.

  // The environment variable that lists the GPUs which a process may use.
  std::string visible_variable{};
  // Settings, as NAME=VALUE, for the number of hardware queues. Streams that share one run in
  // order, which would hide work on the wrong one, so a worker that checks gets many. Each adds to
  // the time that the GPU takes to open, so a worker for a single test gets few.
  std::string many_queues{};
  std::string few_queues{};
  // Counts the visible GPUs without opening any, so it works while other processes hold them
  // exclusively. Throws Fault.
  int (*count)() = nullptr;
  // The vendor's memory checker, and the words that start a program under it. The function throws
  // InputError if the checker is not installed.
  std::string sanitizer_name{};
  std::vector<std::string> (*sanitizer_command)() = nullptr;
  // The message for a kernel that is wrong only when its inputs are still queued on its stream.
  std::string wrong_stream_message{};
  // The flag that turns on the vendor's library whose kernels are otherwise only checked when they
  // are timed.
  std::string library_flag{};
};

// All the kinds that the runner supports, with the CPU first.
const std::vector<DeviceKind>& DeviceKinds();

// Plugins and result files can name any device. An unknown one gets a kind with no member set.
const DeviceKind& KindOf(std::string_view device);

// Only workers call this. Throws Fault, with the cause UNAVAILABLE if this machine or this build
// has no such device.
std::unique_ptr<Device> OpenDevice(std::string_view device);

// The kind of GPU that a run with `--device device` shares among its workers and sanitizes. That is
// the named kind if it is a GPU, and otherwise the first kind of GPU.
const DeviceKind& GpuKindFor(std::string_view device);

// Why a kernel with these traits is skipped on this machine, or nothing if it can run.
// `library_on` says whether the kernels behind DeviceKind::library_flag are wanted.
std::optional<proto::Fault> WhyKernelIsSkipped(const proto::Traits& traits,
                                               const proto::Environment& environment,
                                               bool library_on);

// Why a case is skipped unless --huge is given, or nothing if the device is fast enough for it.
std::optional<std::string> WhyTooLargeFor(const DeviceKind& kind, const proto::Case& instance);

// Rates that lie well above those of any machine of today. Only a kernel that skips its work, or
// finishes it after the clock has stopped, can appear to reach them.
struct SpeedCeiling {
  double bytes_per_ns = 0;  // Zero if the device's bandwidth is unknown.
  double flops_per_ns = 0;
};

// The ceiling for a call that has to move `bytes`. `threads` matters only on a CPU.
SpeedCeiling SpeedCeilingOf(const proto::Environment& environment, double threads, double bytes);

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_DEVICE_KIND_H_
