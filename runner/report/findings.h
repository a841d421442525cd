// Folds the many failing cases of one fault into one finding, led by the smallest.
#ifndef ASSAY_RUNNER_REPORT_FINDINGS_H_
#define ASSAY_RUNNER_REPORT_FINDINGS_H_

#include <string>
#include <vector>

#include "runner/proto/result.pb.h"
#include "runner/report/style.h"

namespace assay {

// One paragraph for each kernel, op and cause that fails the run, the gravest last.
std::vector<std::string> DescribeFindings(const proto::Results& results, const Style& style);

// One result in full, with its repro command.
std::string DescribeResult(const proto::Result& result, const Style& style);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_FINDINGS_H_
