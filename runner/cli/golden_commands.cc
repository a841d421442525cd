#include "runner/cli/golden_commands.h"

#include <iostream>
#include <set>

#include "runner/base/files/atomic_file.h"
#include "runner/cli/upkeep.h"
#include "runner/policy/golden/golden_store.h"
#include "runner/policy/golden/golden_update.h"

namespace assay {

void CheckGoldensWritable(const Options& options, const Plan& plan) {
  const std::vector<std::filesystem::path>& folders = options.policy.golden_folders;
  std::set<std::filesystem::path> files;
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      if (job.FromUser(test)) KeepOutOfBuiltIn(folders, test.id, "--goldens");
      files.insert(KernelKey(test.id, plan.environments[test.environment]).file);
    }
  }
  for (const std::filesystem::path& file : files) CheckWritable(folders.back() / file);
}

std::string RecordGoldens(const Options& options, const proto::Results& results) {
  if (results.incomplete()) return "Goldens: not updated, since the run was interrupted.\n";
  return DescribeChanges(
      UpdateGoldens({options.policy.golden_folders, options.cpu_output_hashes}, {&results, 1}));
}

int UpdateGoldensCommand(const Arguments& arguments) {
  const std::vector<std::filesystem::path>& folders = arguments.options.policy.golden_folders;
  const std::vector<proto::Results> runs = ReadRuns(arguments.result_files, arguments.options);
  for (const proto::Results& run : runs) {
    for (const proto::Result& result : run.results()) {
      if (result.from_user()) KeepOutOfBuiltIn(folders, result.id(), "--goldens");
    }
  }
  std::cout << DescribeChanges(UpdateGoldens({folders, arguments.options.cpu_output_hashes}, runs))
            << std::flush;
  return 0;
}

}  // namespace assay
