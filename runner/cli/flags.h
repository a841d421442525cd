// Checks the values of the flags that all commands share, and combines them with the project file
// into the options of a run.
#ifndef ASSAY_RUNNER_CLI_FLAGS_H_
#define ASSAY_RUNNER_CLI_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

#include "runner/cli/arguments.h"

namespace assay {

// The flags as they were typed. Those that need no check or conversion go straight into Options.
struct Flags {
  std::vector<std::string> plugins;
  std::string problem;
  std::string solution;
  std::vector<std::string> shapes;
  std::vector<std::string> suites;
  std::optional<int> case_set;
  std::optional<std::string> hardware;
  std::optional<std::string> shard;
  std::vector<std::string> uses;

  std::string goldens;
  std::string skiplists;
  std::optional<double> threshold;
  std::optional<double> min_speedup;
  std::optional<double> budget;

  std::optional<std::string> interpreter;
  std::optional<std::string> baseline_interpreter;
  std::optional<double> warm_up_seconds;

  std::string cache = "hot";
  bool sanitize = false;
  std::optional<int> jobs;
  std::optional<int> explore;
  std::optional<int> max_failures;
  std::optional<int> threads;
  std::optional<double> timeout;

  bool seed_given = false;
  bool own_kernels = false;  // The program holds kernels, which stand in for the project's plugins.
};

// Completes `arguments`, whose command has been chosen already. Throws InputError.
void ApplyFlags(Flags flags, Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_FLAGS_H_
