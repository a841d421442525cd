// Summarises samples for the result file.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_TIMES_H_
#define ASSAY_RUNNER_MEASURE_TIMING_TIMES_H_

#include "runner/proto/worker.pb.h"

namespace assay {

// Sets the times, how they were taken, and the verdict PASS. `facts` has samples.
void RecordSamples(const proto::TimeFacts& facts, proto::Timing& timing);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_TIMES_H_
