#include "runner/plan/own_libraries.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "runner/base/error.h"
#include "runner/base/hash.h"
#include "runner/base/text.h"
#include "runner/plan/catalogue.h"
#include "runner/worker/ipc/parent/loaded_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> LoadedBy(const Source& source, const Options& options) {
  const Exchange exchange;
  return MappedCode(LoadedWorker(source, exchange, options).process().pid());
}

// Another file that is to the plugin `mine` what `library` is to the plugin `theirs`, or nothing.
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

void Separate(const Source& now, Source& old, const std::vector<std::string>& shared,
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

}  // namespace

void GiveOwnLibraries(const Options& now, Options& old, std::vector<std::string>& notes) {
  const auto native = [](const Source& source) { return !source.python && !source.plugin.empty(); };
  const auto of_system = [](const std::string& path) {
    return path.starts_with("/usr/") || path.starts_with("/lib") || path.starts_with("/opt/") ||
           path.find("/site-packages/") != std::string::npos;
  };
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
        return of_system(path) && OwnCopy(path, theirs.plugin, mine.plugin).empty();
      });
      Separate(mine, theirs, shared, old, notes);
    }
  }
}

}  // namespace assay
