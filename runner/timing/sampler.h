// Times a kernel, in a worker.
#ifndef ASSAY_RUNNER_TIMING_SAMPLER_H_
#define ASSAY_RUNNER_TIMING_SAMPLER_H_

#include "runner/proto/worker.pb.h"
#include "runner/worker/bench.h"
#include "runner/worker/exchange.h"
#include "runner/worker/plugin.h"

namespace assay {

// Fills `reply.time` and `reply.run`. The last sample starts from poisoned outputs and leaves them
// in the first slot, so that what was timed can be checked. Throws Fault.
void TimeKernel(Bench& bench, const Plugin::Kernel& kernel, const proto::TimeRequest& request,
                MemoryFile& inputs, const MemoryFile& outputs, proto::Reply& reply);

}  // namespace assay

#endif  // ASSAY_RUNNER_TIMING_SAMPLER_H_
