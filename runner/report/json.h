// The result file.
#ifndef ASSAY_RUNNER_REPORT_JSON_H_
#define ASSAY_RUNNER_REPORT_JSON_H_

#include <string>

#include "runner/base/files/atomic_file.h"
#include "runner/proto/result.pb.h"

namespace assay {

// With one result on each line.
void WriteResultsJson(const proto::Results& results, const Sink& sink);
std::string ResultsJson(const proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_JSON_H_
