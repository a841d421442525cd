// A kernel on a case, made ready to be timed.
#ifndef ASSAY_RUNNER_WORKER_TIMING_KERNEL_WORKLOAD_H_
#define ASSAY_RUNNER_WORKER_TIMING_KERNEL_WORKLOAD_H_

#include <memory>

#include "runner/worker/ipc/exchange.h"
#include "runner/worker/kernel/device_resources.h"
#include "runner/worker/kernel/plugin.h"
#include "runner/worker/timing/workload.h"

namespace assay {

// A worker's ends of the Exchange.
struct WorkerFiles {
  MemoryFile& inputs;
  const MemoryFile& outputs;
  MemoryFile& pages;
};

// Borrows all but `request`. Throws Fault.
std::unique_ptr<Workload> MakeKernelWorkload(DeviceResources& resources,
                                             const Plugin::Kernel& kernel,
                                             const proto::TimeRequest& request,
                                             const WorkerFiles& files);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_TIMING_KERNEL_WORKLOAD_H_
