// One comparison of times, and what has been measured for it so far.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_DUEL_H_
#define ASSAY_RUNNER_MEASURE_TIMING_DUEL_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/measure/timing/budget.h"
#include "runner/measure/timing/contender.h"

namespace assay {

struct Side {
  bool able() const { return contender != nullptr && !failure; }

  std::shared_ptr<Contender> contender;

  double first_ns = 0;  // A call's time when its batch was chosen.
  // One of each from every process that has served it.
  std::vector<double> process_ns;  // The median sample.
  std::vector<double> fastest_ns;  // Zero when other programs held up every sample.
  std::vector<double> control_ns;  // If the duel asks for it and the device has it.

  proto::TimeFacts facts;  // With the samples of all processes.
  proto::RunFacts run;
  std::vector<std::string> files;  // Those with the code that its first process ran.

  // Set when it was wrong, declined or did not finish. It is not run again.
  std::optional<proto::Accuracy> failure;
  std::string output;
};

struct Duel {
  std::string role;  // Duels of different roles share no worker.
  Side mine;
  Side other;  // While it is not able, `mine` is timed alone.
  bool wants_control = false;
  // Asked before each pair.
  std::function<Need(const Duel&)> need;

  std::vector<double> ratios;  // My time over the other's, from each pair of processes.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_DUEL_H_
