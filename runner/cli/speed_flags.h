// The flags that say what times are held against.
#ifndef ASSAY_RUNNER_CLI_SPEED_FLAGS_H_
#define ASSAY_RUNNER_CLI_SPEED_FLAGS_H_

#include <optional>
#include <string>

#include "runner/cli/flag_set.h"
#include "runner/plan/options.h"

namespace assay {

struct SpeedFlags {
  void Declare(FlagSet set, Options& options);
  // Throws InputError.
  void Apply(Options& options) const;

  std::optional<double> threshold;
  std::optional<double> min_speedup;
  std::optional<double> budget;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_SPEED_FLAGS_H_
