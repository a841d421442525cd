// From --model, --shape and the full suite to a plan's jobs.
#ifndef ASSAY_RUNNER_PLAN_MODEL_PLAN_H_
#define ASSAY_RUNNER_PLAN_MODEL_PLAN_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runner/plan/plan.h"
#include "runner/plan/selection.h"

namespace assay {

// The names of those that belong to this case set or an earlier one.
std::vector<std::string> BuiltInModels(int case_set = kLatestCaseSet);
// What ids call the model in this file.
std::string ModelName(const std::filesystem::path& file, const Catalogue& catalogue);

// Throws InputError.
void PlanModels(const Options& options, Selection& selection, Plan& plan);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_MODEL_PLAN_H_
