// The first phase of a run, which checks every test against its reference, several at a time.
#ifndef ASSAY_RUNNER_MEASURE_ACCURACY_PHASE_H_
#define ASSAY_RUNNER_MEASURE_ACCURACY_PHASE_H_

#include <functional>
#include <string_view>

#include "runner/measure/measure.h"

namespace assay {

// Ends CheckAll when --max-failures tests have failed and others are left.
struct EnoughFailures {};

// Throws InputError for a misspelt hardware condition, which must be found before any test runs.
void CheckHardwareTraits(const Plan& plan);

// `phase` is the word that progress shows. Throws InputError, and Interrupted when the options'
// `stop` is set. Either way, what had finished stays in `measurements`.
void CheckAll(const RunContext& run, std::string_view phase, Measurements& measurements);

// Checks one of another shard's tests, and keeps it out of the results.
using SpotCheck = std::function<proto::Accuracy(const Job&, const Test&)>;

// Borrows what `run` does.
SpotCheck MakeSpotCheck(const RunContext& run);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_ACCURACY_PHASE_H_
