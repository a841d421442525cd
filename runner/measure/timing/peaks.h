// How near a time comes to what its device can do.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_PEAKS_H_
#define ASSAY_RUNNER_MEASURE_TIMING_PEAKS_H_

#include <string>

#include "runner/proto/catalogue.pb.h"
#include "runner/proto/result.pb.h"

namespace assay {

// Sets both percentages of `timing`, where the device states that peak. `dtype` is the test's.
void RecordPeaks(const proto::Environment& device, const std::string& dtype,
                 const proto::Traits& traits, proto::Timing& timing);

// Whether an empty kernel takes half of its time or more. Work that doubles may then go unseen.
inline bool MostlyLaunch(const proto::Timing& timing) {
  return timing.has_launch_ns() && 2 * timing.launch_ns() >= timing.median_ns();
}

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_PEAKS_H_
