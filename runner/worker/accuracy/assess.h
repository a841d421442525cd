// The reference worker's part of an accuracy test. It compares every stored run of a kernel with
// the reference and with the first run, explains what is wrong, and hashes the outputs. It reports
// facts only; the parent turns them into a verdict.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_ASSESS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_ASSESS_H_

#include <cstddef>
#include <span>

#include "runner/proto/worker.pb.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {

// `inputs` and `slots` are the contents of the inputs file and the outputs file. If the request
// names a folder, the tensors of a wrong or unrepeatable result are saved there.
proto::Accuracy Assess(const Solution& solved, const proto::CompareRequest& request,
                       std::span<const std::byte> inputs, std::span<const std::byte> slots);

// Returns a hash of the inputs and a few numbers from the answer. Goldens keep these, to notice
// when a case or its reference changes.
proto::ReferenceDigest Digest(const Solution& solution, std::span<const std::byte> inputs);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_ASSESS_H_
