// A whole model in doubles, in a reference worker. Fused nodes are computed as the file spells
// them.
//
// Limits do not compose through a deep graph, so the error to expect is measured: beside the exact
// run goes a rough one, in which each op errs by half of what the statistical check of a kernel
// test allows as its deviation, and each node's output is rounded to its dtype.
#ifndef ASSAY_RUNNER_MODEL_REFERENCE_RUN_H_
#define ASSAY_RUNNER_MODEL_REFERENCE_RUN_H_

#include <vector>

#include "runner/accuracy/solution.h"
#include "runner/model/graph.h"

namespace assay {

struct ReferenceOutput {
  Doubles exact;
  double rough_error = 0;  // The rough run's RMS error.
  double signal = 0;       // The RMS of the finite values.
};

// One for each output of the graph. Throws Fault with the cause TOO_LARGE if the rough run
// overflows where the exact one does not.
std::vector<ReferenceOutput> RunReference(const Plugin& reference, const Graph& graph);

// The RMS of the deviations that `traits` allow an answer, over those of an ordinary kernel.
double Looseness(const Solution& solution, const proto::Traits& traits);

}  // namespace assay

#endif  // ASSAY_RUNNER_MODEL_REFERENCE_RUN_H_
