// The table of times, grouped by case.
#ifndef ASSAY_RUNNER_REPORT_TIMING_TABLE_H_
#define ASSAY_RUNNER_REPORT_TIMING_TABLE_H_

#include <string>

#include "runner/proto/result.pb.h"
#include "runner/report/style.h"

namespace assay {

// Empty when nothing was timed.
std::string TimingTable(const proto::Results& results, const Style& style);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_TIMING_TABLE_H_
