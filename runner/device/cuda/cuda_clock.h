// Measures how long a GPU takes to run a batch of calls, between two CUDA events.
//
// The stream is blocked until the whole batch is queued, so the time holds no launch latency. The
// events themselves take microseconds, as long as a small kernel does. Their cost is measured once
// on empty kernels and subtracted, so the time of a call does not depend on the size of its batch.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_CUDA_CLOCK_H_
#define ASSAY_RUNNER_DEVICE_CUDA_CUDA_CLOCK_H_

#include <functional>

#include "runner/device/cuda/blocking_kernel.h"
#include "runner/device/cuda/nvml.h"

namespace assay::cuda {

// Every function may throw Fault.
class Clock {
 public:
  Clock(const Context& context, BlockingKernel& blocker);

  // Implements Device::Time, or Device::TimeUnheld if `hold` is false. The wall time is the host's
  // time to queue the batch plus the time to run it.
  Elapsed Time(const std::function<void()>& launch, bool hold);

 private:
  Owned NewEvent() const;
  Elapsed TimeWithEvents(const std::function<void()>& launch, bool hold);
  double MeasureEvents();

  const Context& context_;
  BlockingKernel& blocker_;
  Nvml nvml_;
  Owned start_;
  Owned stop_;
  double events_ns_;
};

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_CUDA_CLOCK_H_
