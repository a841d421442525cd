// The kernel worker's part of an accuracy test. It runs the kernel several times, each time with
// another poison and another schedule of its threads, and stores the outputs for the reference
// worker to compare.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_RUNS_H_
#define ASSAY_RUNNER_WORKER_KERNEL_RUNS_H_

#include <functional>
#include <span>

#include "runner/proto/worker.pb.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

// The threads that a CPU kernel gets. The number is fixed so that output bits do not depend on the
// machine, and odd so that work splits unevenly.
inline constexpr int kAccuracyThreads = 3;

// Has the op make a problem's packed inputs from a seed. Empty if the op has no made integers.
using OpInputs = std::function<void(const proto::Problem&, uint32_t seed, std::span<std::byte>)>;

// The first two runs each fill a slot of the outputs file, and so does each later run with new
// bits. It stops early when those slots take too much memory. Throws Fault.
proto::RunFacts RunKernel(DeviceResources& resources, const Plugin::Kernel& kernel,
                          const proto::RunRequest& request, const OpInputs& op_inputs,
                          WorkerFiles& files);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_RUNS_H_
