// Measures many duels, a pair of processes at a time.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_GATE_H_
#define ASSAY_RUNNER_MEASURE_TIMING_GATE_H_

#include <functional>
#include <vector>

#include "runner/measure/timing/pair.h"

namespace assay {

// In each pass, one fresh pair meets all the duels of its seats that still have a need. So the
// observations of a duel are spread over the whole run, and a slow start is paid once a pass.
// `finished` is called once for each duel. Throws InputError and Interrupted.
void RunDuels(std::vector<Duel*> duels, Venue& venue, double budget_seconds,
              const std::function<void(const Duel&)>& finished);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_GATE_H_
