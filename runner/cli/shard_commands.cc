#include "runner/cli/shard_commands.h"

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/cli/report_commands.h"
#include "runner/measure/run.h"
#include "runner/plan/gpus.h"
#include "runner/plan/shard_choice.h"
#include "runner/results/merge.h"
#include "runner/results/result_reader.h"

namespace assay {
namespace {

struct MergeFlags {
  std::vector<std::string> files;
  bool any_build = false;
};

int Merge(const MergeFlags& flags, const Arguments& arguments) {
  const Options& options = arguments.options;
  if (!options.keep.empty() || !options.drop.empty() || !(options.device + options.dtype).empty())
    throw InputError("merge: it joins whole shards, so it takes no flag that selects tests");
  RefuseJudgingFlags(options, "merge");
  if (options.policy.bitwise || options.policy.require_goldens)
    throw InputError(
        "merge: it judges nothing again; give --bitwise and --require-goldens to the shards");
  CheckReports(arguments.reports, {flags.files.begin(), flags.files.end()});
  std::vector<ShardFile> files;
  files.reserve(flags.files.size());
  for (const std::string& file : flags.files) files.push_back({Shown(file), ReadResults(file)});
  proto::Results results = MergeShards(std::move(files), flags.any_build);
  Publish(results, arguments.reports);
  const int status = ExitStatus(results);
  if (status == 2) throw InputError("no test ran: every shard skipped all of its tests");
  return status;
}

}  // namespace

void ShardFlags::Declare(const FlagSet& flags) {
  flags.Option("--shard", &shard_, "I/N",
               "Only part I of N, from 0; auto asks Slurm, Open MPI or GoogleTest's variables. "
               "{shard} in an output file's name becomes I");
}

void ShardFlags::Apply(Arguments& arguments) const {
  if (!shard_) return;
  if (arguments.command != Arguments::Command::kRun &&
      arguments.command != Arguments::Command::kList)
    throw InputError("--shard splits a run or a listing, and this command is neither");
  const ShardChoice& shard = arguments.options.shard =
      ChooseShard(*shard_, [](const char* name) { return std::getenv(name); });
  for (const auto& [flag, name] : arguments.reports.Files()) NameForShard(shard, flag, *name);
  if (shard.origin.empty() && Lower(*shard_) == "auto")
    std::cerr
        << "note: --shard auto found no scheduler's variables, so this process has all tests\n";
}

void EnterShard(const Options& options) {
  // Bazel fails a sharded test that does not touch this file to say that it took only its part.
  const char* status_file = std::getenv("GTEST_SHARD_STATUS_FILE");
  if (status_file != nullptr && options.shard.origin.starts_with("GTEST"))
    std::ofstream(status_file, std::ios::app).flush();
  TakeRanksGpu(options);
}

void DeclareMerge(const FlagSet& flags, Arguments& arguments) {
  const auto own = std::make_shared<MergeFlags>();
  const FlagSet merge =
      flags.Subcommand("merge", "Join the result files of a run's shards", [own, &arguments] {
        arguments.loads_plugins = false;
        arguments.Choose([own](const Arguments& given) { return Merge(*own, given); });
      });
  merge.Positional("RESULTS", &own->files, "One file from each shard");
  merge.Switch("--any-build", own->any_build, "Accept shards that each built their own plugins");
  merge.Footer(
      "It takes the output flags, such as --json, and ends with the whole run's exit status.");
}

}  // namespace assay
