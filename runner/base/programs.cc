#include "runner/base/programs.h"

#include <unistd.h>

#include <cstdlib>

#include "runner/base/text.h"

namespace assay {

std::vector<std::filesystem::path> PathFolders() {
  const char* path = std::getenv("PATH");
  std::vector<std::string> folders = Split(path != nullptr ? path : "", ':');
  std::erase(folders, "");
  return {folders.begin(), folders.end()};
}

bool IsProgram(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace assay
