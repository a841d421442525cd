#include "runner/policy/skiplist/skip_lists.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/device/hardware.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// An editor's or git's copy of a list would bring back the entries that were taken out of it.
bool Ignored(const fs::path& file) {
  const std::string name = Lower(file.filename().string());
  return std::ranges::any_of(std::array{".*", "#*#", "*~", "*.bak", "*.orig", "*.rej", "*.swp",
                                        "*.md", "readme*", "thumbs.db", "desktop.ini"},
                             [&](const char* glob) { return GlobMatch(glob, name); });
}

std::vector<fs::path> ListFiles(const fs::path& folder) {
  std::error_code error;
  if (fs::is_regular_file(folder, error)) return {folder};
  if (!fs::exists(folder, error) && !error) return {};
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator
           it(folder, fs::directory_options::follow_directory_symlink, error),
       end;
       !error && it != end; it.increment(error)) {
    std::error_code unknown;  // Reading the file will say why.
    if (Ignored(it->path())) {
      it.disable_recursion_pending();
    } else if (!it->is_directory(unknown) && !it->is_other(unknown)) {
      files.push_back(it->path());
    }
  }
  if (error) {
    throw InputError(
        fmt::format("cannot read the skip lists in {}: {}", Shown(folder), error.message()));
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

bool Outranks(const Entry& a, const Entry& b) {
  const auto rank = [](const Entry& entry) {
    return std::tuple(entry.layer, entry.pattern.specificity(),
                      !Trim(entry.fields.hardware()).empty(), entry.file, entry.place.begin);
  };
  return rank(a) > rank(b);
}

SkipLists::SkipLists(const std::vector<fs::path>& folders, std::string today)
    : today_(std::move(today)) {
  int layer = 0;
  for (const fs::path& folder : DistinctFolders(folders)) {
    for (const fs::path& file : ListFiles(folder)) {
      for (Entry& entry : ParseSkipList(ReadText(file).utf8, file)) {
        entry.layer = layer;
        index_.Add(entry.pattern, entries_.size());
        entries_.push_back(std::move(entry));
      }
    }
    ++layer;
  }
}

std::vector<const Entry*> SkipLists::Matching(const std::string& id) const {
  std::vector<const Entry*> matching;
  for (const size_t index : index_.Find(id)) matching.push_back(&entries_[index]);
  return matching;
}

std::vector<const Entry*> SkipLists::Applying(const std::string& id,
                                              const proto::Environment& environment) const {
  std::vector<const Entry*> applying = Matching(id);
  std::erase_if(applying, [&](const Entry* entry) {
    return entry->ExpiredOn(today_) || !HardwareMatches(entry->fields.hardware(), environment);
  });
  return applying;
}

Applied SkipLists::Find(const std::string& id, const proto::Environment& environment) const {
  Applied applied = {};
  for (const Entry* entry : Applying(id, environment)) {
    const Entry*& best = applied[entry->kind];
    if (best == nullptr || Outranks(*entry, *best)) best = entry;
  }
  return applied;
}

std::vector<const Entry*> SkipLists::FindEach(Entry::Kind kind, const std::string& id,
                                              const proto::Environment& environment) const {
  std::vector<const Entry*> found;
  for (const Entry* entry : Applying(id, environment)) {
    if (entry->kind != kind) continue;
    const auto same = std::ranges::find(found, entry->Subject(), &Entry::Subject);
    if (same == found.end()) {
      found.push_back(entry);
    } else if (Outranks(*entry, **same)) {
      *same = entry;
    }
  }
  return found;
}

}  // namespace assay
