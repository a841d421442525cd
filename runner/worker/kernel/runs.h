// Runs a kernel for an accuracy test.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_RUNS_H_
#define ASSAY_RUNNER_WORKER_KERNEL_RUNS_H_

#include "runner/proto/worker.pb.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

// Fixed, so that output bits do not depend on the machine, and odd, so that work splits unevenly.
inline constexpr int kAccuracyThreads = 3;

// Makes fewer runs than asked when their differing outputs would fill too much memory. Throws
// Fault.
proto::RunFacts RunKernel(DeviceResources& resources, const Plugin::Kernel& kernel,
                          const proto::RunRequest& request, WorkerFiles& files);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_RUNS_H_
