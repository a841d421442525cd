#include "runner/cli/python_flags.h"

#include <fmt/core.h>

#include <cstdlib>

#include "runner/base/text.h"
#include "runner/cli/flags.h"
#include "runner/plan/python_source.h"

namespace assay {

void PythonFlags::Declare(FlagSet set) {
  set.Group("Python plugins");
  set.Option("--python", &interpreter, "PATH",
             "The interpreter or virtual environment; by default python3");
  set.Option("--baseline-python", &baseline_interpreter, "PATH", "Another one for --baseline");
  set.Option("--warmup-timeout", &warm_up_seconds, "SECONDS",
             "For importing, and for each test's first call; by default 300 s");
}

void PythonFlags::Apply(PythonOptions& options) const {
  if (interpreter) {
    options.interpreter = FindInterpreter(*interpreter, "--python");
  } else if (const char* named = std::getenv("ASSAY_PYTHON")) {
    options.interpreter = named;
  }
  if (baseline_interpreter)
    options.baseline_interpreter = FindInterpreter(*baseline_interpreter, "--baseline-python");
  if (warm_up_seconds)
    options.warm_up_seconds = InRange("--warmup-timeout", *warm_up_seconds, 0.01, 1e6);
}

std::string PythonFlags::Words() const {
  std::string words;
  if (interpreter) words += " --python " + ShellQuote(*interpreter);
  if (baseline_interpreter) words += " --baseline-python " + ShellQuote(*baseline_interpreter);
  if (warm_up_seconds) words += fmt::format(" --warmup-timeout {}", *warm_up_seconds);
  return words;
}

}  // namespace assay
