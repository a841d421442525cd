// Where assay's own parts and other programs are installed. Its own parts are found from the runner
// library's location, so a build folder or a bundle can be moved.
#ifndef ASSAY_RUNNER_BASE_INSTALL_H_
#define ASSAY_RUNNER_BASE_INSTALL_H_

#include <filesystem>
#include <string>
#include <vector>

namespace assay {

// The `schema_version` of the result files that this copy writes, and the newest that it reads.
inline constexpr unsigned kResultsVersion = 1;

// Holds bin/, include/, lib/ and share/.
std::filesystem::path InstallFolder();
// The runner library itself.
std::filesystem::path LibraryFile();
// lib/assay: the worker program, reference.so and plugins/.
std::filesystem::path PrivateFolder();
// share/assay: the built-in goldens/ and skiplists/.
std::filesystem::path DataFolder();

const char* Version();

// The folders of PATH, in order, without empty ones.
std::vector<std::filesystem::path> PathFolders();

// Whether `path` is a file that this user may run.
bool IsProgram(const std::filesystem::path& path);

// The absolute path of the program that a shell would run for `name`, or an empty one.
std::filesystem::path FindProgram(const std::string& name);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_INSTALL_H_
