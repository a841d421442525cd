#include "runner/plan/known_tests.h"

#include <algorithm>

#include "assay/abi.h"
#include "runner/plan/model_plan.h"
#include "runner/plan/plan.h"

namespace assay {

KnownTests FindKnownTests(const Options& options) {
  Options all;
  all.accuracy = all.listing = all.huge = all.every_device = all.standard_cases = true;
  all.keep = {"*"};
  all.plugins = options.plugins;
  all.user_cases = options.user_cases;
  all.stop = options.stop;
  const Plan plan(all);

  KnownTests known;
  known.plugins_loaded = !options.plugins.empty();
  for (const Job& job : plan.jobs) {
    const bool usual = (job.instance->flags() & kAssayOnRequest) == 0 &&
                       (!job.op->source->built_in || job.instance->since() <= options.case_set);
    for (const Test& test : job.tests) {
      const std::string& device = test.kernel->description.device();
      const bool selected = !known.plugins_loaded || !test.kernel->source->built_in;
      known.tests.push_back({test.id, device, usual && selected && device != "cuda-sim"});
    }
  }
  known.models = BuiltInModels();
  for (const std::string& file : options.models.names)
    known.models.push_back(ModelName(file, plan.catalogue));
  // These are there only where their libraries are installed.
  for (const char* backend : {"onednn", "cuda", "cublas", "cudnn", "torch"}) {
    if (std::ranges::none_of(plan.catalogue.kernels(), [&](const KernelEntry& kernel) {
          return kernel.description.name().starts_with(backend);
        })) {
      known.absent_backends.emplace_back(backend);
    }
  }
  return known;
}

}  // namespace assay
