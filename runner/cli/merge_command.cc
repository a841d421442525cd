// `assay merge`, which joins the result files of a run's shards.

#include <fmt/core.h>

#include <memory>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/cli/commands.h"
#include "runner/results/merge.h"
#include "runner/results/result_file.h"
#include "runner/verdict/account.h"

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
  CheckReports(arguments.reports, {flags.files.begin(), flags.files.end()});
  std::vector<ShardFile> files;
  files.reserve(flags.files.size());
  for (const std::string& file : flags.files) files.push_back({Shown(file), ReadResults(file)});
  proto::Results results = MergeShards(std::move(files), flags.any_build);
  ApplyStrictness(options.policy, results);
  Publish(results, arguments.reports);
  return Conclude(results);
}

}  // namespace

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
      "It takes --strict and the output flags, such as --json, and ends with the whole run's exit "
      "status.");
}

}  // namespace assay
