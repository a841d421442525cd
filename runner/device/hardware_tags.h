// The words that describe hardware. They are the same on every machine, so that a misspelt one is
// an error even where it would not have matched.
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

// Takes any case, with or without `_` and `-`. Throws InputError.
HardwareTag ParseHardwareTag(std::string_view word);
bool HasTag(const proto::Environment& environment, const HardwareTag& tag);
// Whether no device has both.
bool Exclusive(const HardwareTag& a, const HardwareTag& b);

// The vector extensions of a CPU architecture, the oldest first.
std::vector<HardwareTag> ExtensionsOf(std::string_view machine);
// "h100", or nothing for a model that has no tag.
std::string GpuModelTag(const proto::Environment& environment);

// The parts of `version`, as given for `key`: sm, cuda, cudnn and so on. Throws InputError.
std::vector<int> ParseHardwareVersion(std::string_view key, std::string_view version);
// Empty when the environment has no such version.
std::vector<int> HardwareVersion(const proto::Environment& environment, const std::string& key);

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_HARDWARE_TAGS_H_
