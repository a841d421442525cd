// Reads and writes the text that stands for hardware. Skip lists and the traits of kernels state
// conditions, such as `nvidia sm>=80 !h100` or `(sm_80 | sm_86) & cuda<12.4`, whose grammar is in
// docs/skiplists.md. A run prints each device's tags, and --hardware takes such tags back.
#ifndef ASSAY_RUNNER_DEVICE_HARDWARE_H_
#define ASSAY_RUNNER_DEVICE_HARDWARE_H_

#include <string>
#include <string_view>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

// An empty condition always holds. Throws InputError for a malformed one, whatever the environment.
bool HardwareMatches(std::string_view condition, const proto::Environment& environment);

// Returns a line such as "cuda: NVIDIA H100 (sm_90); tags: cuda nvidia sm_90 h100 cuda=13.0".
std::string DescribeHardware(const proto::Environment& environment);

// Makes up the CPU, the GPU or both that tags such as "h100 cuda=12.4 avx2" describe, and adds the
// tags that those imply. Throws InputError.
std::vector<proto::Environment> ImagineHardware(std::string_view tags);

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_HARDWARE_H_
