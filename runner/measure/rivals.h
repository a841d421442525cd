// Chooses what each timed test is held against.
#ifndef ASSAY_RUNNER_MEASURE_RIVALS_H_
#define ASSAY_RUNNER_MEASURE_RIVALS_H_

#include <deque>

#include "runner/measure/baseline.h"
#include "runner/measure/contenders.h"
#include "runner/measure/test_duels.h"

namespace assay {

// Throws InputError if --relative-to names no loaded kernel.
void CheckRelativeTo(const Plan& plan, const Options& options);

// Borrows its arguments, and must outlive the duels.
class RivalChooser {
 public:
  // `baseline` may be null.
  RivalChooser(const RunContext& run, Baseline* baseline, Contenders& contenders)
      : run_(run), baseline_(baseline), contenders_(contenders) {}

  // Gives `timed` at least one rival.
  void Choose(TestDuels& timed);

 private:
  void AddBaseline(TestDuels& timed, const Listing& listing);
  Rival& AddKernel(TestDuels& timed, const std::string& name);
  // For a model, a rival's name is a backend.
  void AddBackend(const TestDuels& timed, Rival& rival);

  const RunContext& run_;
  Baseline* baseline_;
  Contenders& contenders_;
  std::deque<Test> stand_ins_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_RIVALS_H_
