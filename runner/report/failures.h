// Explains the failures of a run to a person. One fault in a kernel usually fails many cases, so
// they are folded into one paragraph. It is led by the smallest case, which is the easiest to
// debug.
#ifndef ASSAY_RUNNER_REPORT_FAILURES_H_
#define ASSAY_RUNNER_REPORT_FAILURES_H_

#include <string>
#include <vector>

#include "runner/proto/result.pb.h"
#include "runner/report/style.h"

namespace assay {

// Returns a paragraph for each kernel, op and cause that fails the run. The gravest comes last,
// where a terminal still shows it.
std::vector<std::string> DescribeFailures(const proto::Results& results, const Style& style);

// Describes one result in full, with its repro command.
std::string DescribeResult(const proto::Result& result, const Style& style);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_FAILURES_H_
