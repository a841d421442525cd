// Reads the project file, assay.txtpb. It says where a repository keeps its plugins, suites,
// goldens and skip lists, so that they need no flags.
#ifndef ASSAY_RUNNER_PLAN_PROJECT_H_
#define ASSAY_RUNNER_PLAN_PROJECT_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runner/base/files/text_proto.h"

namespace assay {

inline constexpr const char* kProjectFileName = "assay.txtpb";

// A path that a project or suite file names, made absolute, with the place to blame if it is wrong.
struct NamedPath {
  // `written` is relative to `file`, with either kind of slash. Throws InputError if it is empty.
  NamedPath(std::string written, const std::filesystem::path& file, Place where);

  // Throws InputError, with the nearest name in its folder, if there is no such `noun`.
  const std::filesystem::path& Existing(std::string_view noun) const;

  std::filesystem::path path;
  Place place;
};

struct Project {
  std::filesystem::path folder;
  std::filesystem::path file;  // Empty if there is none.
  std::vector<NamedPath> plugins;
  std::vector<NamedPath> suites;
  std::optional<NamedPath> goldens;
  std::optional<NamedPath> skiplists;
  std::string python;  // A program on PATH, an absolute path, or empty.
  int case_set = 0;    // Zero for the newest.
  Place case_set_place;
  bool cpu_output_hashes = true;
};

// `text` is UTF-8. Throws InputError.
Project ParseProject(const std::string& text, const std::filesystem::path& file);

// Reads the nearest project file in or above `folder`, which is absolute. Without one, `folder` is
// a project with no settings. Throws InputError.
Project FindProject(const std::filesystem::path& folder);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_PROJECT_H_
