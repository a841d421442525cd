// Turns a model's first wrong node into a single kernel test, and tries that test before naming it.
#ifndef ASSAY_RUNNER_MEASURE_MODEL_NODE_REPRO_H_
#define ASSAY_RUNNER_MEASURE_MODEL_NODE_REPRO_H_

#include <string>

#include "runner/measure/measure.h"
#include "runner/measure/worker_set.h"
#include "runner/plan/plan.h"

namespace assay {

struct WrongNode {
  const KernelEntry* kernel;
  proto::Problem problem;
  proto::Tolerance tolerance;
  proto::Cause cause;
  int inputs_fd;  // The memory file that holds what it received. Negative if they are gone.
};

struct NodeRepro {
  std::string command;  // Empty when no single test fails as the node did.
  std::string note;
};

// Generated inputs are tried first, since they need no file. Otherwise the node's own are saved, in
// the folder of --dump or in a temporary one.
NodeRepro ReproduceNode(const RunContext& run, const std::string& model_id, const WrongNode& node);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_MODEL_NODE_REPRO_H_
