// Describes the host's processor for result files and hardware conditions: its model, its usable
// cores and its vector extensions.
#ifndef ASSAY_RUNNER_DEVICE_CPU_CPU_IDENTITY_H_
#define ASSAY_RUNNER_DEVICE_CPU_CPU_IDENTITY_H_

#include "runner/proto/result.pb.h"

namespace assay {

proto::Environment IdentifyCpu();

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_CPU_CPU_IDENTITY_H_
