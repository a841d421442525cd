// Gathers all that a reference worker can say about a kernel's outputs.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_ASSESS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_ASSESS_H_

#include <cstddef>
#include <span>

#include "runner/proto/worker.pb.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {

// `inputs` and `slots` are the contents of the two memory files. The verdicts are left unset.
proto::Accuracy Assess(const Solution& solved, const proto::CompareRequest& request,
                       std::span<const std::byte> inputs, std::span<const std::byte> slots);

// What goldens keep of a solved problem.
proto::ReferenceDigest Digest(const Solution& solution, std::span<const std::byte> inputs);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_ASSESS_H_
