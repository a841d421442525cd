#include "runner/plan/project.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/proto/project.pb.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kProjectVersion = 1;

}  // namespace

NamedPath::NamedPath(std::string written, const fs::path& file, Place where)
    : place(std::move(where)) {
  if (Trim(written).empty()) place.Refuse("expected a path, found an empty string");
  if (std::ranges::any_of(written, [](char c) { return static_cast<uint8_t>(c) < ' '; })) {
    place.Refuse(fmt::format(
        "the path {} has a control character, since a backslash starts an escape; write / in paths",
        QuoteTextProto(written)));
  }
  std::ranges::replace(written, '\\', '/');
  path = fs::absolute(file).parent_path() / written;
}

const fs::path& NamedPath::Existing(std::string_view noun) const {
  std::error_code error;
  if (fs::exists(path, error)) return path;
  std::vector<std::string> names;
  for (fs::directory_iterator it(path.parent_path(), error), end; !error && it != end;
       it.increment(error)) {
    names.push_back(it->path().filename());
  }
  std::ranges::sort(names);
  const std::string nearest = DidYouMean(path.filename().string(), names);
  place.Refuse(fmt::format("there is no {} {}{}", noun, Shown(path),
                           nearest.empty() ? "; paths are relative to this file" : nearest));
}

Project ParseProject(const std::string& text, const fs::path& file) {
  proto::ProjectFile fields;
  Places places = ParseTextProto(text, Shown(file), kProjectVersion, fields);
  Project project;
  project.file = file;
  project.folder = file.parent_path();
  for (int i = 0; i < fields.plugins_size(); ++i) {
    project.plugins.emplace_back(fields.plugins(i), file, places["plugins"][i]);
  }
  for (int i = 0; i < fields.suites_size(); ++i) {
    project.suites.emplace_back(fields.suites(i), file, places["suites"][i]);
  }
  if (fields.has_goldens()) project.goldens.emplace(fields.goldens(), file, places["goldens"][0]);
  if (fields.has_skiplists()) {
    project.skiplists.emplace(fields.skiplists(), file, places["skiplists"][0]);
  }
  if (fields.has_python()) {
    const NamedPath named(fields.python(), file, places["python"][0]);
    std::error_code ignored;
    const bool bare = fields.python().find_first_of("/\\") == std::string::npos;
    project.python =
        bare && !fs::exists(named.path, ignored) ? fields.python() : named.path.string();
  }
  if (fields.has_case_set()) {
    project.case_set_place = places["case_set"][0];
    if (fields.case_set() == 0) project.case_set_place.Refuse("case sets start at 1");
    project.case_set =
        static_cast<int>(std::min<uint32_t>(fields.case_set(), std::numeric_limits<int>::max()));
  }
  project.cpu_output_hashes = !fields.has_cpu_output_hashes() || fields.cpu_output_hashes();
  return project;
}

Project FindProject(const fs::path& folder) {
  for (fs::path above = folder;; above = above.parent_path()) {
    const fs::path file = above / kProjectFileName;
    std::error_code ignored;
    if (fs::exists(fs::symlink_status(file, ignored))) {
      return ParseProject(ReadText(file).utf8, file);
    }
    if (above == above.parent_path()) break;
  }
  Project project;
  project.folder = folder;
  return project;
}

}  // namespace assay
