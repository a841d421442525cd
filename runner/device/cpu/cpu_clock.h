// Times work on the host, leaving out what other programs took from it where that is known.
#ifndef ASSAY_RUNNER_DEVICE_CPU_CPU_CLOCK_H_
#define ASSAY_RUNNER_DEVICE_CPU_CPU_CLOCK_H_

#include <functional>

#include "runner/device/device.h"

namespace assay {

class CpuClock {
 public:
  // The device's time is the wall time less the clock's own. When one thread did all the work and
  // never slept, it also leaves out that thread's waits for a core.
  Elapsed Time(const std::function<void()>& work);

 private:
  double own_ns_ = -1;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_CPU_CPU_CLOCK_H_
