// Checks the values of flags, and turns them into a run's options.
#ifndef ASSAY_RUNNER_CLI_FLAGS_H_
#define ASSAY_RUNNER_CLI_FLAGS_H_

#include <fmt/core.h>

#include <optional>
#include <string>
#include <vector>

#include "runner/base/error.h"
#include "runner/cli/model_flags.h"
#include "runner/cli/python_flags.h"
#include "runner/cli/speed_flags.h"
#include "runner/plan/options.h"

namespace assay {

// Those that need more than storing.
struct Flags {
  std::vector<std::string> plugins;
  std::vector<std::string> shapes;
  std::vector<std::string> suites;
  std::optional<int> case_set;
  std::optional<std::string> hardware;
  std::string goldens;
  std::string skiplists;
  std::optional<int> jobs;
  std::optional<int> threads;
  std::optional<double> timeout;
  std::string cache = "hot";
  bool sanitize = false;
  SpeedFlags speed;
  PythonFlags python;
  ModelFlags models;

  // What the command is.
  bool reads_results_only = false;
  bool adds_entries = false;
  bool own_kernels = false;  // The program holds kernels, which stand in for the project's plugins.
};

// Passes on a flag's value, or throws InputError.
template <class T>
T InRange(const char* flag, T value, T least, T most) {
  if (value >= least && value <= most) return value;
  throw InputError(fmt::format("{}: expected {} to {}, found {}", flag, least, most, value));
}

// Throws InputError.
void ApplyFlags(const Flags& flags, const std::string& program, Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_FLAGS_H_
