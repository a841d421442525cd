#include "runner/onnx/test_folders.h"

#include <fmt/core.h>

#include <set>
#include <string>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

void Find(const fs::path& folder, std::set<fs::path>& seen, std::vector<TestFolder>& found) {
  if (!seen.insert(fs::canonical(folder)).second) return;
  TestFolder test = {folder, folder / "model.onnx", {}};
  std::vector<fs::path> models;
  std::vector<fs::path> others;
  for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    const std::string name = entry.filename();
    if (name.starts_with('.')) continue;
    if (fs::is_directory(entry)) {
      (name.starts_with("test_data_set_") ? test.data_sets : others).push_back(entry);
    } else if (entry.extension() == ".onnx") {
      models.push_back(entry);
    }
  }
  if (models.size() == 1 && !test.data_sets.empty()) test.model = models[0];
  if (!test.data_sets.empty() || fs::exists(test.model)) return found.push_back(std::move(test));
  for (const fs::path& other : others) Find(other, seen, found);
}

}  // namespace

std::vector<TestFolder> FindTestFolders(const fs::path& root) {
  std::set<fs::path> seen;
  std::vector<TestFolder> found;
  try {
    Find(root, seen, found);
  } catch (const fs::filesystem_error& error) {
    throw InputError(fmt::format("--onnx-tests: cannot read the folder {}: {}",
                                 Shown(error.path1()), error.code().message()));
  }
  if (found.empty()) {
    throw InputError(
        fmt::format("--onnx-tests: expected folders that hold model.onnx and test_data_set_0/, "
                    "found none in {}",
                    Shown(root)));
  }
  return found;
}

}  // namespace assay
