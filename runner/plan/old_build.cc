#include "runner/plan/old_build.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "assay/abi.h"
#include "runner/base/error.h"
#include "runner/base/hash.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/plan/catalogue.h"
#include "runner/worker/ipc/parent/loaded_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// The paths of the libraries that a worker has mapped once it has loaded `source`.
std::vector<std::string> LoadedBy(const Source& source, const Options& options) {
  const Exchange exchange;
  return MappedCode(LoadedWorker(source, exchange, options).process().pid());
}

// The plugin `theirs` loads `library`. Returns a different file that lies in the same place beside
// the plugin `mine`, or an empty path.
fs::path OwnCopy(const fs::path& library, const fs::path& mine, const fs::path& theirs) {
  if (mine.parent_path() == theirs.parent_path()) return {};
  for (const fs::path& place :
       {library.lexically_relative(theirs.parent_path()), library.filename()}) {
    std::error_code absent;
    fs::path copy = fs::canonical(mine.parent_path() / place, absent);
    if (!absent && copy != library && HashOfFile(copy) != HashOfFile(library)) return copy;
  }
  return {};
}

// Preloads the old build's copy of each `shared` library into the workers of `old`.
void PreloadOwnCopies(const Source& now, Source& old, const std::vector<std::string>& shared,
                      const Options& options, std::vector<std::string>& notes) {
  std::vector<std::string> copies;
  std::vector<std::string> replaced;
  for (const std::string& library : shared) {
    if (const fs::path copy = OwnCopy(library, old.plugin, now.plugin); !copy.empty()) {
      copies.push_back(copy);
      replaced.push_back(library);
    } else if (const fs::path unused = OwnCopy(library, now.plugin, old.plugin); !unused.empty()) {
      throw InputError(
          Printable(fmt::format("{} loads {}, as the old build does, and not its own {}; check "
                                "LD_LIBRARY_PATH and its run path",
                                now.label, library, unused.string())));
    } else if (library != now.plugin) {
      notes.push_back(
          Printable(fmt::format("both builds load {}, so no change in it is measured", library)));
    }
  }
  if (copies.empty()) return;
  const char* inherited = std::getenv("LD_PRELOAD");
  old.command.environment.push_back(fmt::format(
      "LD_PRELOAD={} {}", inherited == nullptr ? "" : inherited, fmt::join(copies, " ")));
  const std::vector<std::string> loaded = LoadedBy(old, options);
  for (size_t i = 0; i < copies.size(); ++i) {
    if (std::ranges::binary_search(loaded, replaced[i])) {
      throw InputError(Printable(fmt::format(
          "{} loads the new build's {}, and not its own {}; link it with a run path of $ORIGIN, "
          "or build it where it lies",
          old.label, replaced[i], copies[i])));
    }
    notes.push_back(Printable(fmt::format("{} names the new build's {}, and was given its own {}",
                                          old.label, replaced[i], copies[i])));
  }
}

// Makes sure that each old plugin runs with the libraries of its own build, and notes those that
// both sides still share. A build folder that was copied or moved still names its libraries by
// their first paths, where the new ones now lie. Both sides would then run the new code, and no
// slowdown could show.
void GiveOwnLibraries(const Options& now, Options& old, std::vector<std::string>& notes) {
  const auto native = [](const Source& source) { return !source.python && !source.plugin.empty(); };
  const std::vector<std::string> of_runner = MappedCode(getpid());
  for (const Source& mine : now.plugins) {
    if (!native(mine)) continue;
    std::vector<std::string> libraries = LoadedBy(mine, now);
    std::erase_if(libraries, [&](const std::string& path) {
      return std::ranges::binary_search(of_runner, path);
    });
    for (Source& theirs : old.plugins) {
      const bool namesakes = fs::path(mine.plugin).filename() == fs::path(theirs.plugin).filename();
      if (!native(theirs) || (!namesakes && old.plugins.size() > 1)) continue;
      std::vector<std::string> shared;
      std::ranges::set_intersection(libraries, LoadedBy(theirs, old), std::back_inserter(shared));
      std::erase_if(shared, [&](const std::string& path) {
        return IsInstalled(path) && OwnCopy(path, theirs.plugin, mine.plugin).empty();
      });
      PreloadOwnCopies(mine, theirs, shared, old, notes);
    }
  }
}

bool IsBelow(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// Whether `file`, which the plugin `mine` loads, is code that a change to the project could touch,
// and of which the plugin `theirs` has no copy.
bool IsUncopied(const fs::path& file, const fs::path& mine, const fs::path& theirs) {
  std::error_code absent;
  if (IsInstalled(file) ||
      IsBelow(fs::canonical(file, absent), fs::canonical(DataFolder() / "python", absent)) ||
      !(IsBelow(file, mine.parent_path()) || IsBelow(file, fs::current_path())))
    return false;
  // The old plugin is given any library beside it that differs. Python takes the first that it
  // finds.
  const auto copied = [&](const fs::path& place) {
    const fs::path copy = theirs.parent_path() / place;
    return !fs::equivalent(copy, file, absent) && HashOfFile(copy) == HashOfFile(file);
  };
  return !copied(file.lexically_relative(mine.parent_path())) && !copied(file.filename());
}

// The shared libraries and Python files in and below `folder`, in order.
std::vector<fs::path> Candidates(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator
           it(folder, fs::directory_options::skip_permission_denied, error),
       end;
       !error && it != end; it.increment(error)) {
    const fs::path& path = it->path();
    if (path.filename().string().starts_with('.')) it.disable_recursion_pending();
    std::error_code dangling;
    if ((path.extension() == ".so" || path.extension() == ".py") && it->is_regular_file(dangling))
      files.push_back(path);
  }
  std::ranges::sort(files);
  return files;
}

// How many names two paths share at their ends.
ptrdiff_t SharedEnd(const fs::path& a, const fs::path& b) {
  const std::vector<fs::path> first(a.begin(), a.end());
  const std::vector<fs::path> second(b.begin(), b.end());
  return std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend()).first -
         first.rbegin();
}

// Finds the old file whose path ends most like that of the new `plugin`. It is empty if no file has
// the same name.
fs::path FindNamesake(const Source& plugin, const std::vector<fs::path>& files) {
  std::vector<std::string> best;
  std::pair<bool, ptrdiff_t> best_rank = {false, 1};
  for (const fs::path& file : files) {
    const ptrdiff_t shared =
        std::max(SharedEnd(file, plugin.plugin), SharedEnd(file, plugin.label));
    // The old build's folder may hold the new one.
    const std::pair rank(fs::canonical(file) != plugin.plugin, shared);
    if (shared == 0 || rank < best_rank) continue;
    if (std::exchange(best_rank, rank) < rank) best.clear();
    if (best.empty() || !fs::equivalent(best[0], file)) best.push_back(file);
  }
  if (best.size() > 1) {
    throw InputError(Printable(fmt::format("the old {} could be {}; name the file", plugin.label,
                                           fmt::join(best, " or "))));
  }
  return best.empty() ? fs::path() : fs::path(best[0]);
}

bool HasEntryPoint(const fs::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  return file.extension() == ".so" && file.string().find("lib/assay/") == std::string::npos &&
         !file.filename().string().starts_with("libassay.") &&
         contents.view().find(std::string_view(
             "\0" ASSAY_ENTRY_POINT "\0", sizeof ASSAY_ENTRY_POINT + 1)) != std::string_view::npos;
}

void AddFolder(const fs::path& folder, const Options& now, Options& old,
               std::vector<std::string>& notes) {
  const fs::path backends = folder / "lib" / "assay" / "plugins";
  std::error_code absent;
  if (fs::is_directory(backends, absent)) old.backend_folder = fs::canonical(backends);
  if (now.plugins.empty()) {
    if (!old.backend_folder.empty()) return;
    throw InputError(fmt::format(
        "{} is no build of assay itself, as it lacks lib/assay/plugins; to compare your own "
        "kernels, name the new ones with --plugin",
        Printable(folder.string())));
  }
  const std::vector<fs::path> files = Candidates(folder);
  std::vector<fs::path> found;
  for (const Source& plugin : now.plugins) {
    if (fs::path namesake = FindNamesake(plugin, files); !namesake.empty()) {
      found.push_back(std::move(namesake));
    } else {
      notes.push_back(Printable(fmt::format("{} has no {}", folder.string(),
                                            fs::path(plugin.label).filename().string())));
    }
  }
  if (found.empty()) std::ranges::copy_if(files, std::back_inserter(found), HasEntryPoint);
  if (found.empty()) {
    throw InputError(Printable(
        fmt::format("{} holds no plugin; expected a file named {} in or below it", folder.string(),
                    fs::path(now.plugins[0].label).filename().string())));
  }
  for (const fs::path& file : found) old.plugins.push_back(PluginSource(file, old.python));
}

}  // namespace

bool IsResultFile(const std::string& path) {
  std::error_code absent;
  std::string magic(4, 0);
  if (!fs::is_regular_file(path, absent) || path.ends_with(".py") || path.ends_with(".so"))
    return false;
  std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic != "\177ELF";
}

Options OptionsOfOldBuild(const Options& now, std::vector<std::string>& notes) {
  Options old = now;
  old.plugins.clear();
  old.only_source.clear();
  old.repro.clear();
  old.dump_folder.clear();
  old.sanitizer.clear();
  old.shard.index = old.shard.count = 0;
  old.python = now.python.ForBaseline();
  old.speed.relative_to.clear();  // It could name the torch backend, which this side may lack.
  for (UserCase& user : old.user_cases) user.op_required = false;
  for (const std::string& path : now.speed.baselines) {
    std::error_code error;
    if (fs::is_directory(path, error)) {
      AddFolder(path, now, old, notes);
    } else if (!fs::exists(path, error)) {
      throw InputError(
          fmt::format("expected a plugin, a build folder or a result file, and {} does not exist",
                      Printable(path)));
    } else if (IsResultFile(path)) {
      throw InputError(fmt::format(
          "the result file {} must be the only baseline; join several with `assay merge`",
          Printable(path)));
    } else {
      old.plugins.push_back(PluginSource(path, old.python));
    }
  }
  GiveOwnLibraries(now, old, notes);
  return old;
}

std::set<std::string> FindSharedFiles(const Catalogue& now, const Catalogue& old) {
  std::set<std::string> shared;
  for (size_t i = 0; i < now.sources().size(); ++i) {
    for (size_t j = 0; j < old.sources().size(); ++j) {
      const Source& mine = now.sources()[i];
      const Source& theirs = old.sources()[j];
      // Under another interpreter, one Python file may be another build.
      if (mine.built_in || theirs.built_in || mine.plugin.empty() ||
          mine.command.arguments[0] != theirs.command.arguments[0])
        continue;
      if (mine.plugin == theirs.plugin) shared.insert(mine.plugin);
      for (const std::string& file : now.CodeFilesOf(i)) {
        if (old.CodeFilesOf(j).contains(file) && IsUncopied(file, mine.plugin, theirs.plugin))
          shared.insert(file);
      }
    }
  }
  return shared;
}

}  // namespace assay
