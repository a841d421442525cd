// A machine in words: as it is shown, and as --hardware takes it.
#ifndef ASSAY_RUNNER_DEVICE_HARDWARE_TEXT_H_
#define ASSAY_RUNNER_DEVICE_HARDWARE_TEXT_H_

#include <string>
#include <string_view>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

// "cuda: NVIDIA H100 (sm_90); tags: cuda nvidia sm_90 h100 cuda=13.0"
std::string DescribeHardware(const proto::Environment& environment);

// The CPU, the GPU or both that tags such as "h100 cuda=12.4 avx2" describe, with what they imply.
// Throws InputError.
std::vector<proto::Environment> ImagineHardware(std::string_view tags);

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_HARDWARE_TEXT_H_
