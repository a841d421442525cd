// Where the shell looks for programs.
#ifndef ASSAY_RUNNER_BASE_PROGRAMS_H_
#define ASSAY_RUNNER_BASE_PROGRAMS_H_

#include <filesystem>
#include <vector>

namespace assay {

// Those of PATH, in order, without empty ones.
std::vector<std::filesystem::path> PathFolders();

bool IsProgram(const std::filesystem::path& path);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_PROGRAMS_H_
