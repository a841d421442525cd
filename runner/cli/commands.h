// The command-line front.
#ifndef ASSAY_RUNNER_CLI_COMMANDS_H_
#define ASSAY_RUNNER_CLI_COMMANDS_H_

#include <atomic>
#include <string>
#include <vector>

namespace assay {

// Returns the exit status. Setting `stop` ends a run early.
int RunCommandLine(const std::vector<std::string>& words, const std::string& program,
                   const std::atomic<bool>& stop);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_COMMANDS_H_
