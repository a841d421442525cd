// The tables of a run's summary, laid out for a fixed-width font.
#ifndef ASSAY_RUNNER_REPORT_TABLES_H_
#define ASSAY_RUNNER_REPORT_TABLES_H_

#include <string>

#include "runner/proto/result.pb.h"
#include "runner/report/style.h"

namespace assay {

// The time of each timed test, grouped by case. It is empty if nothing was timed.
std::string TimingTable(const proto::Results& results, const Style& style);

// The time and the error of the tests that moved most over several runs. It is empty for one run.
std::string HistoryTable(const proto::Results& results);

// For each model test: which kernels took its nodes, why others declined, and its time by op. It is
// empty if no model ran.
std::string ModelTable(const proto::Results& results, const Style& style);

// What ModelTable says about one result, without colour. It is empty unless the result is a
// model's.
std::string DescribeModel(const proto::Result& result);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_TABLES_H_
