// Finds the user's Python code that both sides of the speed gate took from one place. An editable
// install or PYTHONPATH does that, and the gate would then time the new code against itself.
#ifndef ASSAY_RUNNER_MEASURE_SHARED_MODULES_H_
#define ASSAY_RUNNER_MEASURE_SHARED_MODULES_H_

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "runner/base/text.h"
#include "runner/plan/python_source.h"

namespace assay {

// Takes the files that each side loaded. Returns a note for the summary, or nothing.
inline std::string NoteSharedModules(const std::set<std::string>& mine,
                                     const std::set<std::string>& old) {
  std::vector<std::string> shared;
  for (const std::string& path : mine) {
    const bool is_module = IsPythonFile(path) || path.find(".cpython-") != std::string::npos;
    // The standard library, site-packages and dist-packages.
    const bool installed = GlobMatch("*/lib*/python3*", path);
    if (is_module && !installed && old.contains(path)) shared.push_back(path);
  }
  if (shared.empty()) return "";
  return fmt::format(
      "both sides import {}{}, so no change there is measured; put the old copy beside the old "
      "plugin, or install it for --baseline-python",
      Printable(shared[0]),
      shared.size() > 1 ? " and " + Count(std::ssize(shared) - 1, "other module") : "");
}

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_SHARED_MODULES_H_
