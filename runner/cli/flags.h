// Checks the values of flags, and turns them into a run's options.
#ifndef ASSAY_RUNNER_CLI_FLAGS_H_
#define ASSAY_RUNNER_CLI_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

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

  // What the command is.
  bool reads_results_only = false;
  bool adds_entries = false;
  bool own_kernels = false;  // The program holds kernels, which stand in for the project's plugins.
};

// Throws InputError.
void ApplyFlags(const Flags& flags, const std::string& program, Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_FLAGS_H_
