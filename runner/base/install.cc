#include "runner/base/install.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "runner/base/text.h"

namespace assay {

std::filesystem::path LibraryFile() {
  // The answer is kept, because dladdr is slow: it goes through every symbol.
  static const std::filesystem::path file = [] {
    Dl_info library = {};
    dladdr(reinterpret_cast<void*>(&LibraryFile), &library);
    return std::filesystem::canonical(library.dli_fname);
  }();
  return file;
}

std::filesystem::path InstallFolder() { return LibraryFile().parent_path().parent_path(); }

std::filesystem::path PrivateFolder() { return LibraryFile().parent_path() / "assay"; }

std::filesystem::path DataFolder() { return InstallFolder() / "share" / "assay"; }

const char* Version() { return ASSAY_VERSION; }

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

std::filesystem::path FindProgram(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  for (const auto& folder : is_path ? std::vector<std::filesystem::path>{""} : PathFolders()) {
    if (IsProgram(folder / name)) return std::filesystem::absolute(folder / name);
  }
  return {};
}

}  // namespace assay
