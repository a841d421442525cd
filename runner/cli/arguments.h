// Reads a command line. The GoogleTest front takes the same flags.
#ifndef ASSAY_RUNNER_CLI_ARGUMENTS_H_
#define ASSAY_RUNNER_CLI_ARGUMENTS_H_

#include <functional>
#include <string>
#include <vector>

#include "runner/plan/options.h"
#include "runner/report/publish.h"

namespace assay {

struct Arguments {
  enum class Command { kRun, kList, kPrint, kUpdateGoldens, kOther };

  // For a subcommand whose flags and work are in a file of its own. `work` returns the exit status.
  void Choose(std::function<int(Arguments&)> work) {
    command = Command::kOther;
    other = std::move(work);
  }

  Command command = Command::kRun;
  std::function<int(Arguments&)> other;
  bool loads_plugins = true;  // False for a subcommand that must work where none was built.
  bool writes_reports = true;
  bool adds_entries = false;  // The folder of skip lists may then be new.
  std::string text;           // For kPrint: the help or the version.
  std::string program;        // Starts a repro command.
  Options options;
  ReportOptions reports;
  bool list_ops = false;
  bool named_goldens = false;
  std::vector<std::string> result_files;  // For kUpdateGoldens.
};

// `words` leaves out the program's name. `program` starts repro commands. With `own_kernels`, the
// project's plugins are not loaded. Throws InputError.
Arguments ParseArguments(const std::vector<std::string>& words, const std::string& program,
                         bool own_kernels = false);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_ARGUMENTS_H_
