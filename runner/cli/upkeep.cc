#include "runner/cli/upkeep.h"

#include <fmt/core.h>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/plan/selection.h"
#include "runner/results/result_reader.h"
#include "runner/verdict/standing.h"

namespace assay {

void KeepOutOfBuiltIn(const std::vector<std::filesystem::path>& folders, const std::string& id,
                      const char* flag) {
  if (DistinctFolders(folders).size() > 1) return;
  throw InputError(
      fmt::format("{} is not a built-in test, and {} is assay's built-in folder; name your own "
                  "with {} DIR, or work in a project of your own",
                  Printable(id), Shown(folders.back()), flag));
}

std::vector<proto::Results> ReadRuns(const std::vector<std::string>& files,
                                     const Options& options) {
  std::vector<proto::Results> runs;
  int selected = 0;
  for (const std::string& file : files) {
    proto::Results& run = runs.emplace_back(ReadResults(file));
    ForgetBaseline(run);
    SelectResults(options, run);
    selected += run.results_size();
  }
  if (!runs.empty() && selected == 0) {
    throw InputError("expected results of the selected tests in the files, found none");
  }
  return runs;
}

}  // namespace assay
