#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/cli/bisect/bisection.h"
#include "runner/cli/bisect/symptom.h"
#include "runner/cli/commands.h"
#include "runner/worker/ipc/parent/process.h"

namespace assay {
namespace {

struct BisectFlags {
  std::string good;
  std::string bad;  // Or the first of the flags, if there is one revision.
  std::vector<std::string> of_run;
  std::string build;
  bool only_compare = false;
};

void RefuseFlagsOfRun(const std::vector<std::string>& flags) {
  std::vector<std::string> own = {"--baseline", "--shard", "--update-goldens"};
  for (const auto& [flag, file] : ReportOptions().Files()) own.emplace_back(flag);
  for (const std::string& flag : own) {
    if (!ValuesOfFlag(flags, flag).empty())
      throw InputError(fmt::format("bisect makes many runs of its own; leave {} out", flag));
  }
  for (const std::string& plugin : ValuesOfFlag(flags, "--plugin")) {
    const std::filesystem::path path = std::filesystem::path(plugin).lexically_normal();
    if (path.is_relative() && *path.begin() != "..") continue;
    throw InputError(fmt::format(
        "--plugin {} would be the same file at every commit; give its path from the top of the "
        "repository",
        Printable(plugin)));
  }
}

// With one revision, the user's working tree is the new side.
int CompareRevisions(const Checkouts& checkouts, const std::vector<std::string>& revisions,
                     const std::vector<std::string>& flags) {
  std::vector<std::string> commits;
  commits.reserve(revisions.size());
  for (const std::string& revision : revisions) commits.push_back(checkouts.Resolve(revision));
  const std::filesystem::path now = commits.size() > 1 ? checkouts.new_folder() : checkouts.top();
  for (size_t i = 0; i < 2; ++i) {
    const std::filesystem::path folder = i == 0 ? checkouts.old_folder() : now;
    const std::string name = i < commits.size() ? Printable(revisions[i]) : "the working tree";
    std::cerr << "Building " << name << "\n";
    if (i < commits.size()) checkouts.CheckOut(folder, commits[i]);
    if (const std::string failure = checkouts.Build(folder); !failure.empty())
      throw InputError(name + " " + failure);
  }
  Command command = {Checkouts::GateCommand(checkouts.old_folder(), now), {}, now};
  command.arguments.emplace_back("--performance");
  command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
  command.interactive = true;
  Process run(command, {STDOUT_FILENO, STDERR_FILENO});
  while (!run.HasEnded()) {
    if (checkouts.stopped()) kill(run.pid(), SIGTERM);
    usleep(20'000);
  }
  const int status = run.Kill();
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int BisectCommand(const BisectFlags& given, const Arguments& arguments) {
  std::vector<std::string> revisions = {given.good};
  std::vector<std::string> flags = given.of_run;
  if (given.bad.starts_with('-')) {
    flags.insert(flags.begin(), given.bad);
  } else if (!given.bad.empty()) {
    revisions.push_back(given.bad);
  }
  if (given.good.starts_with('-') || (revisions.size() < 2 && !given.only_compare)) {
    throw InputError(
        "expected two revisions and then a run's flags, as in: assay bisect v1.2 HEAD -- --plugin "
        "build/acme.so");
  }
  if (!given.only_compare) RefuseFlagsOfRun(flags);
  const Checkouts checkouts(given.build, arguments.options.stop);
  if (given.only_compare) return CompareRevisions(checkouts, revisions, flags);
  if (std::ranges::count(flags, "--accuracy") == 0) flags.emplace_back("--performance");
  const std::string good = checkouts.Resolve(revisions[0]);
  return FindCulprit(checkouts, good, checkouts.Resolve(revisions[1]), flags) ? 0 : 1;
}

}  // namespace

void DeclareBisect(FlagSet root, Arguments& arguments) {
  const auto flags = std::make_shared<BisectFlags>();
  const FlagSet set = root.Subcommand(
      "bisect", "Find the commit that made a test slower or wrong", [flags, &arguments] {
        arguments.loads_plugins = arguments.writes_reports = false;
        arguments.runs_tests = true;
        arguments.Choose([flags](Arguments& parsed) { return BisectCommand(*flags, parsed); });
      });
  set.OwnFlagsOnly();
  set.Option("--build", &flags->build, "COMMAND",
             "Builds a checkout from its top folder; by default CMake does, in build/");
  set.Switch("--only-compare", flags->only_compare,
             "Gate BAD against GOOD, and stop. Without BAD, gate the working tree");
  set.Positional("GOOD", &flags->good, "A git revision");
  set.Positional("BAD", &flags->bad, "A later one", /*required=*/false);
  set.Positional("FLAGS", &flags->of_run, "After --: those of a run, such as --plugin and -k",
                 /*required=*/false);
  set.Footer(
      "Paths in FLAGS start at the top of the repository. The mode is --performance unless\n"
      "FLAGS has --accuracy. Exit status: 0 found, 1 not found, 2 bad usage or input.");
}

}  // namespace assay
