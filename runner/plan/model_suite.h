// Turns the nodes of a model into cases of a suite, so that kernels can run on them alone.
#ifndef ASSAY_RUNNER_PLAN_MODEL_SUITE_H_
#define ASSAY_RUNNER_PLAN_MODEL_SUITE_H_

#include <string>
#include <vector>

#include "runner/plan/plan.h"
#include "runner/proto/project.pb.h"

namespace assay {

// Two ways to write a node's case. The first has only the first input's shape, which is right for
// most ops. The second has that of each input, which always is.
std::vector<proto::SuiteCase> SpellingsOf(const proto::Problem& node);

// Whether two cases of an op have the same operands, with the same shapes.
bool SameShapes(const proto::Case& a, const proto::Case& b);

struct ModelSuite {
  std::string text;
  int64_t cases;
};

// A suite file with each distinct case of the ops in the plan's models. Throws InputError.
ModelSuite SuiteOfModels(const Plan& plan, const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_MODEL_SUITE_H_
