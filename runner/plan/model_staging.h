// Turns a model test into what its worker must be told.
#ifndef ASSAY_RUNNER_PLAN_MODEL_STAGING_H_
#define ASSAY_RUNNER_PLAN_MODEL_STAGING_H_

#include "runner/plan/model_case.h"
#include "runner/proto/model.pb.h"

namespace assay {

proto::ModelSpec SpecOf(const ModelCase& model, size_t load = 0);

struct StagedModel {
  // `library_on` is as for WhyKernelIsSkipped. Throws InputError when the kernels need different
  // kinds of worker.
  StagedModel(const ModelCase& model, const ModelBackend& backend,
              const proto::Environment& environment, bool library_on);

  // To start the worker from. It loads the other plugins itself.
  const Source* source = nullptr;
  proto::BoundModel bound;
  std::vector<Offer> offers;  // One for each candidate.
};

// Enough time for the plainest loops on a busy machine, or what --timeout gives, to run a model
// `calls` times.
ResourceLimits ModelResourceLimits(const Options& options, const ModelCase& model, double calls);
// The seconds in its place while a single node runs with the checks of a kernel test.
double NodeTimeLimit(const Options& options, const proto::Problem& node);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_MODEL_STAGING_H_
