// `assay init DIR`, which copies the starter project into a folder.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <iostream>
#include <map>
#include <memory>

#include "runner/base/error.h"
#include "runner/base/files/atomic_file.h"
#include "runner/base/files/text_file.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/cli/commands.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// CMake looks for packages beside each folder of PATH.
bool CMakeFindsAssay() {
  return std::ranges::any_of(PathFolders(), [](const fs::path& folder) {
    std::error_code absent;
    return fs::equivalent(folder, InstallFolder() / "bin", absent);
  });
}

std::string CMakeQuote(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '$') quoted += '\\';
    quoted += c;
  }
  return quoted + "\"";
}

void Replace(std::string& text, std::string_view old, const std::string& with) {
  const size_t at = text.find(old);
  if (at != std::string::npos) text.replace(at, old.size(), with);
}

// By their paths in the new project.
std::map<fs::path, std::string> StarterFiles() {
  const fs::path starter = DataFolder() / "starter";
  if (!fs::is_directory(starter))
    throw InputError(fmt::format("init: {} is missing; reinstall assay", Shown(starter)));
  std::map<fs::path, std::string> files;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(starter)) {
    if (file.is_regular_file()) files[file.path().lexically_relative(starter)] = ReadBytes(file);
  }
  Replace(files.at("assay.txtpb"), "case_set: 1", fmt::format("case_set: {}", kLatestCaseSet));
  if (!CMakeFindsAssay()) {
    Replace(files.at("CMakeLists.txt"), "find_package(assay REQUIRED)",
            fmt::format(
                "# PATHS is for where assay is not on PATH.\nfind_package(assay REQUIRED PATHS {})",
                CMakeQuote(InstallFolder())));
  }
  return files;
}

int Init(const fs::path& folder, const std::string& program) {
  std::error_code error;
  if (folder.empty() || (fs::exists(folder, error) && !fs::is_directory(folder, error)))
    throw InputError(fmt::format("init: expected a folder or a new name, found `{}`",
                                 Printable(folder.string())));
  std::map<fs::path, std::string> files = StarterFiles();
  const auto taken = [&](const fs::path& name) {
    return fs::exists(fs::symlink_status(folder / name, error));
  };
  // A new repository often has one, and the starter works without its own.
  if (taken(".gitignore")) files.erase(".gitignore");
  std::vector<std::string> in_the_way;
  for (const auto& [name, contents] : files) {
    if (taken(name)) in_the_way.push_back(name);
  }
  if (!in_the_way.empty()) {
    throw InputError(
        fmt::format("init: {} already has {}, so nothing was written; name a new folder",
                    Printable(folder.string()), fmt::join(in_the_way, ", ")));
  }
  std::deque<StagedFile> staged;
  for (const auto& [name, contents] : files) staged.emplace_back(folder / name, contents);
  for (StagedFile& file : staged) file.Commit();

  for (const auto& [name, contents] : files)
    std::cout << "Wrote " << Printable((folder / name).string()) << "\n";
  std::cout << fmt::format(
                   "\nNext:\n  cd {}\n  cmake -B build && cmake --build build\n  {} --accuracy "
                   "--performance\n",
                   ShellQuote(Printable(folder.string())), ShellQuote(program))
            << std::flush;
  return 0;
}

}  // namespace

void DeclareInit(const FlagSet& flags, Arguments& arguments) {
  const auto folder = std::make_shared<std::string>();
  const auto work = [folder](const Arguments& /*arguments*/) {
    return Init(*folder, CMakeFindsAssay() ? "assay" : InstallFolder() / "bin" / "assay");
  };
  const FlagSet init = flags.Subcommand("init", "Write a starter project", [work, &arguments] {
    arguments.loads_plugins = arguments.writes_reports = false;
    arguments.Choose(work);
  });
  init.Positional("DIR", folder.get(), "Its folder. No file there is overwritten");
}

}  // namespace assay
