// Fills a test's result from its plan and from what was measured.
#ifndef ASSAY_RUNNER_MEASURE_RECORD_H_
#define ASSAY_RUNNER_MEASURE_RECORD_H_

#include <string>
#include <vector>

#include "runner/measure/lane.h"

namespace assay {

proto::Result NewResult(const Job& job, const Test& test, const Options& options);

// The command that runs `tests` in this order in one worker.
std::string Repro(const Options& options, const char* mode, const std::vector<const Test*>& tests);

void RecordCheck(Measurement measurement, proto::Result& result);
void RecordFault(proto::Cause cause, const std::string& message, proto::Result& result);
void RecordTimes(const Job& job, const proto::TimeFacts& facts, int threads, proto::Timing& timing);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_RECORD_H_
