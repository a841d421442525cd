// `assay compare`, `assay report`, and the flags that ask any command for reports.
#ifndef ASSAY_RUNNER_CLI_REPORT_COMMANDS_H_
#define ASSAY_RUNNER_CLI_REPORT_COMMANDS_H_

#include "runner/cli/arguments.h"
#include "runner/cli/flag_set.h"

namespace assay {

// For a command that only passes verdicts on. Throws InputError for a flag that would change them.
void RefuseJudgingFlags(const Options& options, const char* command);

void DeclareReportFlags(FlagSet set, Arguments& arguments);
void DeclareReportCommands(FlagSet set, Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_REPORT_COMMANDS_H_
