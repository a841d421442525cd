// What the commands that change goldens and skip lists share. Both throw InputError.
#ifndef ASSAY_RUNNER_CLI_UPKEEP_H_
#define ASSAY_RUNNER_CLI_UPKEEP_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runner/plan/options.h"

namespace assay {

// `folders` are the built-in one and the user's, which in assay's own repository are the same.
void KeepOutOfBuiltIn(const std::vector<std::filesystem::path>& folders, const std::string& id,
                      const char* flag);

// The selected results of each file.
std::vector<proto::Results> ReadRuns(const std::vector<std::string>& files, const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_UPKEEP_H_
