// Conditions on hardware, as skip lists and kernels' traits write them: `nvidia sm>=80 !h100`,
// `(sm_80 | sm_86) & cuda<12.4`. docs/skiplists.md gives the grammar.
#ifndef ASSAY_RUNNER_DEVICE_HARDWARE_H_
#define ASSAY_RUNNER_DEVICE_HARDWARE_H_

#include <string_view>

#include "runner/proto/result.pb.h"

namespace assay {

// An empty condition always holds. Throws InputError for a malformed one, whatever the environment.
bool HardwareMatches(std::string_view condition, const proto::Environment& environment);

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_HARDWARE_H_
