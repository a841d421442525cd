#include "runner/plan/standard_tests.h"

#include <fmt/core.h>

#include <map>
#include <optional>

#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/onnx/onnx_model.h"
#include "runner/plan/model_plan.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

void AddFolder(const std::string& name, const TestFolder& test, ModelJobs& jobs) {
  ModelCase made;
  made.file = fs::absolute(test.model);
  made.words = " --onnx-tests " + ShellQuote(test.folder.string());
  made.instance.set_name("stored");
  made.instance.set_from_user(true);
  const OnnxModel model(test.model);
  std::optional<Graph> first;
  try {
    for (const fs::path& data_set : test.data_sets) {
      LoadOptions& load = made.loads.emplace_back();
      load.data_set = fs::absolute(data_set);
      Graph graph = model.Load(load);
      if (!first) first = std::move(graph);
    }
    if (!first) made.unsupported = "the folder has no test_data_set_0";
  } catch (const UnsupportedModel& lack) {
    made.unsupported = "unsupported: " + lack.items();
    first.reset();
  }
  jobs.Add(name, std::move(made), first ? &*first : nullptr);
}

}  // namespace

void AddStandardTests(const Options& options, const Catalogue& catalogue, ModelJobs& jobs) {
  std::map<std::string, fs::path> named;
  for (const std::string& root : options.models.onnx_tests) {
    for (const TestFolder& test : FindTestFolders(root)) {
      // This drops a last `/` or `.`, and keeps the name under which a link was found.
      const fs::path folder = (fs::absolute(test.folder) / "").lexically_normal().parent_path();
      const std::string name = ModelName(folder.string() + ".onnx", catalogue);
      const auto [earlier, added] = named.emplace(name, folder);
      if (added) {
        AddFolder(name, test, jobs);
      } else if (!fs::equivalent(earlier->second, folder)) {
        throw InputError(fmt::format(
            "--onnx-tests: {} and {} would both be `{}` in ids; rename one, or run them apart",
            Shown(earlier->second), Shown(folder), name));
      }
    }
  }
}

}  // namespace assay
