// Which tests the options ask for.
#ifndef ASSAY_RUNNER_PLAN_SELECTION_H_
#define ASSAY_RUNNER_PLAN_SELECTION_H_

#include <string>
#include <vector>

#include "runner/base/glob.h"
#include "runner/plan/catalogue.h"

namespace assay {

class Selection {
 public:
  // Borrows `options`.
  explicit Selection(const Options& options);

  // False when no test of this kernel can be selected, whatever its case.
  bool MayTake(const KernelEntry& kernel) const;
  bool TakesDevice(const std::string& device) const;
  bool TakesKind(const std::string& device, const std::string& dtype) const;
  // Whether -k keeps the id and -x does not drop it. Remembers which -k patterns matched.
  bool Takes(const std::string& id);

  bool Drops(const std::string& id) const;

  // The -k patterns that have matched no id so far.
  std::vector<std::string> UnusedPatterns() const;
  // The message for a run in which no test was selected.
  std::string ExplainNothing(const Catalogue& catalogue) const;

 private:
  const Options& options_;
  std::vector<TestPattern> keep_;
  std::vector<TestPattern> drop_;
  std::vector<bool> used_;  // For each of keep_.
};

// Removes the results that are not selected, from the baseline too.
void SelectResults(const Options& options, proto::Results& run);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_SELECTION_H_
