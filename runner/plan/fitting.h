// Gives a kernel that declines many cases as many others that it accepts. The kernel is called on
// small made-up inputs to learn which part of its op's space that is. The selection has no part in
// this, so a fitted test has the same id in every run and shard.
#ifndef ASSAY_RUNNER_PLAN_FITTING_H_
#define ASSAY_RUNNER_PLAN_FITTING_H_

#include <memory>
#include <vector>

#include "runner/plan/case_asker.h"
#include "runner/plan/devices.h"
#include "runner/plan/selection.h"

namespace assay {

class CaseFitter {
 public:
  // Borrows all four.
  CaseFitter(const Options& options, const Selection& selection, CaseAsker& asker,
             LocalDevices& devices);

  // `cases` are the op's standard ones. The result is empty if the kernel takes most of them, or if
  // none is found that it takes.
  std::vector<proto::Case> Fit(const OpEntry& op, const KernelEntry& kernel,
                               const std::vector<proto::Case>& cases);

 private:
  // Null if this machine cannot run the kernel.
  const proto::Environment* EnvironmentFor(const KernelEntry& kernel);
  double DeclinedShare(const OpEntry& op, const KernelEntry& kernel,
                       const std::vector<proto::Case>& cases);
  // Nothing for a case that a skip entry names, and once the kernel has hung or been unavailable.
  std::optional<bool> Accepts(const OpEntry& op, const KernelEntry& kernel,
                              const proto::Case& instance);

  const Options& options_;
  const Selection& selection_;
  CaseAsker& asker_;
  LocalDevices& devices_;
  Policy policy_;
  Exchange exchange_;
  std::unique_ptr<LoadedWorker> worker_;  // For one plugin at a time, as a GPU may allow no more.
  const Source* loaded_ = nullptr;
  const KernelEntry* given_up_ = nullptr;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_FITTING_H_
