// The vocabulary of hardware conditions: tags such as `avx2`, `sm_90` and `h100`, and versions such
// as `cuda>=12.4`. It is the same on every machine, so a misspelt tag is an error even where it
// would not have matched.
#ifndef ASSAY_RUNNER_DEVICE_HARDWARE_TAGS_H_
#define ASSAY_RUNNER_DEVICE_HARDWARE_TAGS_H_

#include <string>
#include <string_view>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

struct HardwareTag {
  enum class Kind { kDevice, kGpu, kVendor, kMachine, kExtension, kSm, kGpuModel };

  std::string name;
  Kind kind;
  std::string machine;  // The CPU architecture that it implies, if any.
};

// Accepts upper or lower case, with or without `_` and `-`. Throws InputError.
HardwareTag ParseHardwareTag(std::string_view word);
bool HasTag(const proto::Environment& environment, const HardwareTag& tag);
// Whether no device has both.
bool Exclusive(const HardwareTag& a, const HardwareTag& b);

// The vector extensions of a CPU architecture, the oldest first.
std::vector<HardwareTag> ExtensionsOf(std::string_view machine);
// Whether the name of the architecture is itself a tag, as a GPU's `sm_90` is.
bool HasArchitectureTag(const proto::Environment& environment);

// Returns a tag such as "h100", or an empty string for a model that has none.
std::string GpuModelTag(const proto::Environment& environment);

// Splits a version that a user wrote for `key`, such as sm or cudnn, into its numbers. Throws
// InputError.
std::vector<int> ParseHardwareVersion(std::string_view key, std::string_view version);
// The numbers of the environment's own version for `key`. It is empty if there is none.
std::vector<int> HardwareVersion(const proto::Environment& environment, const std::string& key);

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_HARDWARE_TAGS_H_
