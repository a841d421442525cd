// The result file.
#ifndef ASSAY_RUNNER_REPORT_JSON_H_
#define ASSAY_RUNNER_REPORT_JSON_H_

#include <string>

#include "runner/proto/result.pb.h"

namespace assay {

// Every field is written, with one result on each line.
std::string ResultsJson(const proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_JSON_H_
