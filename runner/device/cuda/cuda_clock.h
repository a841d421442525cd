// Times work on a GPU's stream, between two events.
//
// The stream is held until the whole batch is queued, so the device's time has no launch latency in
// it. The events themselves take microseconds, as long as a small kernel does. That is measured
// once, on empty kernels, and subtracted, so that the size of a batch does not change a call's
// time.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_CUDA_CLOCK_H_
#define ASSAY_RUNNER_DEVICE_CUDA_CUDA_CLOCK_H_

#include <functional>

#include "runner/device/cuda/cuda_gate.h"
#include "runner/device/cuda/nvml.h"

namespace assay::cuda {

// Every function may throw Fault.
class Clock {
 public:
  Clock(const Context& context, Gate& gate);

  // As Device::Time, or without `hold` as Device::TimeUnheld. The wall time is the host's time to
  // queue the batch plus the time to run it.
  Elapsed Time(const std::function<void()>& launch, bool hold);

 private:
  Owned NewEvent() const;
  Elapsed TimeWithEvents(const std::function<void()>& launch, bool hold);
  double MeasureEvents();

  const Context& context_;
  Gate& gate_;
  Nvml nvml_;
  Owned start_;
  Owned stop_;
  double events_ns_;
};

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_CUDA_CLOCK_H_
