// The kernel worker's part of an accuracy test. It runs the kernel several times, each time with
// another poison and another schedule of its threads, and stores the outputs for the reference
// worker to compare.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_RUNS_H_
#define ASSAY_RUNNER_WORKER_KERNEL_RUNS_H_

#include "runner/proto/worker.pb.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

// The threads that a CPU kernel gets. The number is fixed so that output bits do not depend on the
// machine, and odd so that work splits unevenly.
inline constexpr int kAccuracyThreads = 3;

// The first two runs each fill a slot of the outputs file, and so does each later run with new
// bits. It stops early when those slots take too much memory. Throws Fault.
proto::RunFacts RunKernel(DeviceResources& resources, const Plugin::Kernel& kernel,
                          const proto::RunRequest& request, WorkerFiles& files);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_RUNS_H_
