// What a run prints when it ends: times, a line for each kernel, notes, and failures last.
#ifndef ASSAY_RUNNER_REPORT_SUMMARY_H_
#define ASSAY_RUNNER_REPORT_SUMMARY_H_

#include <string>

#include "runner/proto/result.pb.h"
#include "runner/report/style.h"

namespace assay {

std::string Summary(const proto::Results& results, const Style& style);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_SUMMARY_H_
