// The hardware tags of the host.
#ifndef ASSAY_RUNNER_DEVICE_CPU_CPU_IDENTITY_H_
#define ASSAY_RUNNER_DEVICE_CPU_CPU_IDENTITY_H_

#include "runner/proto/result.pb.h"

namespace assay {

proto::Environment IdentifyCpu();

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_CPU_CPU_IDENTITY_H_
