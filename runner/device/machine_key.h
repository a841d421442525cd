// Decides when two environments count as the same machine. The answer depends on the question: a
// new driver does not spoil a comparison of times, but a different number of cores does.
#ifndef ASSAY_RUNNER_DEVICE_MACHINE_KEY_H_
#define ASSAY_RUNNER_DEVICE_MACHINE_KEY_H_

#include <array>
#include <compare>
#include <map>
#include <string>

#include "runner/proto/result.pb.h"

namespace assay {

// A value that is equal for two environments exactly when they agree in the chosen detail.
class MachineKey {
 public:
  // Only kEverything includes the device's name, which every result states for itself.
  enum Detail {
    kNothing,     // All machines are equal.
    kHardware,    // The model and the architecture.
    kSpeed,       // The hardware and the number of cores. Times are comparable only if these agree.
    kSoftware,    // The hardware and the versions of its driver and libraries.
    kEverything,  // Every field, except the room for jobs, which changes with the free memory.
  };

  // When a test ran on several machines, it is paired with the old result that agrees with it in
  // the earliest of these.
  static constexpr std::array<Detail, 3> kPairingOrder = {kSoftware, kHardware, kNothing};

  MachineKey(const proto::Environment& environment, Detail detail);

  // Whether two files may come from the same hardware. Other tools do not state every field, and a
  // field that either file leaves out matches anything.
  static bool MayBeSameHardware(const proto::Environment& a, const proto::Environment& b);

  // The key as text, for hashing. That of kSpeed is also fit to show, as in
  // "AMD EPYC 7B13 (x86_64-avx2, 2 cores)".
  const std::string& text() const { return text_; }

  auto operator<=>(const MachineKey&) const = default;

 private:
  std::string text_;
};

// The versions of the driver and the libraries, by name. This leaves out the entry of
// `environment.versions()` that only repeats the architecture.
std::map<std::string, std::string> SoftwareVersions(const proto::Environment& environment);

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_MACHINE_KEY_H_
