// Which tests the options ask for.
#ifndef ASSAY_RUNNER_PLAN_SELECTION_H_
#define ASSAY_RUNNER_PLAN_SELECTION_H_

#include <string>
#include <vector>

#include "runner/plan/catalogue.h"

namespace assay {

class Selection {
 public:
  // Borrows `options`.
  explicit Selection(const Options& options) : options_(options), used_(options.keep.size()) {}

  // False when no test of this kernel can be selected, whatever its case.
  bool MayTake(const KernelEntry& kernel) const;
  bool TakesDevice(const std::string& device) const;
  bool TakesKind(const std::string& device, const std::string& dtype) const;
  bool Takes(const std::string& id);

  std::vector<std::string> UnusedPatterns() const;
  std::string ExplainNothing(const Catalogue& catalogue) const;

 private:
  const Options& options_;
  std::vector<bool> used_;
};

// Removes the results that are not selected, from the baseline too.
void SelectResults(const Options& options, proto::Results& run);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_SELECTION_H_
