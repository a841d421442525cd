// The commands of the `assay` program. A run and `assay list` are in commands.cc. Every other
// subcommand has its flags and its work in a file of its own, and one Declare function here, which
// ParseArguments calls.
#ifndef ASSAY_RUNNER_CLI_COMMANDS_H_
#define ASSAY_RUNNER_CLI_COMMANDS_H_

#include <atomic>
#include <string>
#include <vector>

#include "runner/cli/arguments.h"
#include "runner/plan/plan.h"

namespace assay {

// How a signal reaches a command.
struct Signals {
  std::atomic<bool> stop = false;  // Ends a run early.
  // Set while the command watches `stop`. Any other has nothing to save, and can be ended at once.
  std::atomic<bool> watched = false;
};

// Does what a command line asks, prints any error, and returns the exit status.
int RunCommandLine(const std::vector<std::string>& words, const std::string& program,
                   Signals& signals);

// The exit status of results that have been published. Throws InputError where that is 2.
int Conclude(const proto::Results& results);

// Each adds its subcommands to the program's flags. The one that is chosen calls
// `arguments.Choose`.
void DeclareBisect(FlagSet root, Arguments& arguments);
void DeclareCalibrate(FlagSet root, Arguments& arguments);
void DeclareDebug(FlagSet root, Arguments& arguments);
void DeclareInit(const FlagSet& flags, Arguments& arguments);
void DeclareMerge(const FlagSet& flags, Arguments& arguments);
void DeclareReportCommands(FlagSet set, Arguments& arguments);
void DeclareSkipListCommands(const FlagSet& flags, Arguments& arguments);
void DeclareTime(FlagSet root, Arguments& arguments);

// Adds --json and the other flags that ask for reports.
void DeclareReportFlags(FlagSet set, Arguments& arguments);

// Throws InputError for a flag that would change verdicts, in a command that only passes them on.
void RefuseJudgingFlags(const Options& options, const char* command);

// These three do the work of --update-goldens, and throw InputError. The first finds out before a
// run whether its goldens could be written. The second records them after it, and returns lines
// that say what changed. The third records those of result files, and returns the exit status.
void CheckGoldensWritable(const Options& options, const Plan& plan);
std::string RecordGoldens(const Options& options, const proto::Results& results);
int UpdateGoldensCommand(const Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_COMMANDS_H_
