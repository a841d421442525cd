// Computes a whole model in doubles, in a reference worker, and finds how far off a correct run of
// it may be. Fused nodes are computed as the file spells them, so that a wrong fusion shows.
//
// Error limits do not compose through a deep graph, so the error to expect is measured. Beside the
// exact run goes a rough one. In it, each op errs by half of the deviation that a kernel test would
// allow, and each node's output is rounded to its dtype.
#ifndef ASSAY_RUNNER_WORKER_MODEL_REFERENCE_RUN_H_
#define ASSAY_RUNNER_WORKER_MODEL_REFERENCE_RUN_H_

#include <vector>

#include "runner/onnx/graph/graph.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {

struct ReferenceOutput {
  Doubles exact;
  double rough_error = 0;  // The rough run's RMS error.
  double signal = 0;       // The RMS of the finite values.
};

// One for each output of the graph. Throws Fault with the cause TOO_LARGE if the rough run
// overflows where the exact one does not.
std::vector<ReferenceOutput> RunReference(const Plugin& reference, const Graph& graph);

// How a node's errors compare with what its kernel's traits allow, from a sample of its output.
struct NodeSurvey {
  double looseness = 1;   // The RMS deviation that its traits allow, over an ordinary kernel's.
  double deviations = 0;  // Its RMS error, in units of what they allow.
};
NodeSurvey SurveyNode(const Solution& solution, const proto::Traits& traits,
                      const std::byte* output);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_REFERENCE_RUN_H_
