// For each model test: which kernels took its nodes, why others declined, and its time by op.
#ifndef ASSAY_RUNNER_REPORT_MODEL_TABLE_H_
#define ASSAY_RUNNER_REPORT_MODEL_TABLE_H_

#include <string>

#include "runner/proto/result.pb.h"
#include "runner/report/style.h"

namespace assay {

// Empty when no model ran.
std::string ModelTable(const proto::Results& results, const Style& style);

// The same of one result, as plain lines for a fixed-width font. Empty unless it is a model's.
std::string DescribeModel(const proto::Result& result);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_MODEL_TABLE_H_
