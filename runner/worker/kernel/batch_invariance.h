// Tests whether a row's bits depend on its batch. The rows of one large call are computed again in
// batches of each size around each power of two, and at other places. That needs no reference.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_BATCH_INVARIANCE_H_
#define ASSAY_RUNNER_WORKER_KERNEL_BATCH_INVARIANCE_H_

#include <string>

#include "runner/worker/kernel/invocation.h"

namespace assay {

// `whole` has just run on `inputs`. Returns how a row's bits changed, or nothing if none did.
// Throws Fault, with the cause DECLINED if the kernel takes no other batch.
std::string FindBatchDependence(DeviceResources& resources, const Plugin::Kernel& kernel,
                                const proto::Problem& problem, const proto::BatchCut& cut,
                                std::span<const std::byte> inputs, Invocation& whole);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_BATCH_INVARIANCE_H_
