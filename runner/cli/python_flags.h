// The flags for Python plugins.
#ifndef ASSAY_RUNNER_CLI_PYTHON_FLAGS_H_
#define ASSAY_RUNNER_CLI_PYTHON_FLAGS_H_

#include <optional>
#include <string>

#include "runner/cli/flag_set.h"
#include "runner/plan/options.h"

namespace assay {

struct PythonFlags {
  void Declare(FlagSet set);
  // Throws InputError.
  void Apply(PythonOptions& options) const;
  // The flags again, each after a space, for a command that repeats a test.
  std::string Words() const;

  std::optional<std::string> interpreter;
  std::optional<std::string> baseline_interpreter;
  std::optional<double> warm_up_seconds;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_PYTHON_FLAGS_H_
