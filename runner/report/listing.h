// Makes the text of `assay list`, which shows what a run would test without running anything.
#ifndef ASSAY_RUNNER_REPORT_LISTING_H_
#define ASSAY_RUNNER_REPORT_LISTING_H_

#include <string>

#include "runner/plan/plan.h"

namespace assay {

// Lists one id a line, with its device unless that is the CPU, and the skip-list entries that
// apply.
std::string ListTests(const Plan& plan, const Policy& policy);

// Lists each selected op's operands, attributes, shape and kernels.
std::string ListOps(const Plan& plan);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_LISTING_H_
