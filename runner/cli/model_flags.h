// The flags that run whole models.
#ifndef ASSAY_RUNNER_CLI_MODEL_FLAGS_H_
#define ASSAY_RUNNER_CLI_MODEL_FLAGS_H_

#include <string>
#include <vector>

#include "runner/cli/flag_set.h"
#include "runner/plan/options.h"

namespace assay {

struct ModelFlags {
  void Declare(FlagSet set, Options& options);
  // With a model, this takes over `shapes` and `suites`. Throws InputError.
  void Apply(std::vector<std::string>& shapes, std::vector<std::string>& suites,
             Options& options) const;

  std::vector<std::string> uses;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_MODEL_FLAGS_H_
