#include "runner/worker/ipc/parent/loaded_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <set>

#include "runner/base/error.h"
#include "runner/base/glob.h"
#include "runner/base/hash.h"
#include "runner/base/install.h"
#include "runner/base/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

fs::file_time_type Written(const std::string& path) {
  std::error_code missing;
  return fs::last_write_time(path, missing);
}

}  // namespace

std::vector<std::string> MappedCode(pid_t pid) {
  const std::string library = PrivateFolder().parent_path() / "libassay.so";
  const std::string worker = PrivateFolder() / "assay-worker";
  std::set<std::string> files;
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  // A line has the addresses, the permissions, three numbers and perhaps a path.
  for (std::string line; std::getline(maps, line);) {
    const size_t slash = line.find('/');
    if (slash == std::string::npos || line.at(line.find(' ') + 3) != 'x') continue;
    std::string path = line.substr(slash);
    std::error_code gone;
    if (path.starts_with(library) || path == worker || !fs::is_regular_file(path, gone)) continue;
    files.insert(std::move(path));
  }
  return {files.begin(), files.end()};
}

bool IsInstalled(const std::string& path) {
  static const std::string kRunners = PrivateFolder() / "runtime" / "";
  if (path.starts_with(kRunners) || GlobMatch("*/lib*/python3*", path) ||
      GlobMatch("*/bin/python*", path) || GlobMatch("*/libpython3*", path))
    return true;
  // A project may be checked out beside packages, as in /opt/acme, and assay then runs inside it.
  const std::string here = fs::current_path() / "";
  for (const char* packages : {"/opt/", "/usr/local/"}) {
    if (path.starts_with(packages))
      return !(here.starts_with(packages) && here != packages && path.starts_with(here));
  }
  return path.starts_with("/usr/lib") || path.starts_with("/lib/") || path.starts_with("/lib64/");
}

std::vector<std::string> LoadedFiles::InProcess(const Source& source, pid_t pid,
                                                std::vector<std::string> more) {
  std::set<std::string> files(more.begin(), more.end());
  for (std::string& path : MappedCode(pid)) files.insert(std::move(path));
  if (!source.plugin.empty()) files.insert(source.plugin);
  for (const std::string& path : files) HashOf(path);
  return {files.begin(), files.end()};
}

const std::string& LoadedFiles::HashOf(const std::string& path) {
  if (!seen_.contains(path)) seen_[path] = {Written(path), HashOfFile(path)};
  return seen_[path].hash;
}

std::string LoadedFiles::HashOfAll(const std::vector<std::string>& paths) {
  std::set<std::string> hashes;
  for (const std::string& path : paths) hashes.insert(HashOf(path));
  return HashText(Hash(fmt::format("{}", fmt::join(hashes, " "))));
}

void LoadedFiles::CheckUnchanged(const std::string& path) {
  const std::string& hash = HashOf(path);
  if (std::exchange(seen_[path].written, Written(path)) == Written(path) ||
      HashOfFile(path) == hash)
    return;
  throw InputError(fmt::format(
      "{} changed while it was being timed; let the build finish, and run again", Printable(path)));
}

}  // namespace assay
