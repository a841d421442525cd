#include "runner/cli/checked_function.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <random>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/install.h"
#include "runner/plan/python_source.h"

namespace assay {
namespace {

// `assay.check` sets these two: the descriptor of its fork server, and the command that runs the
// user's test again.
constexpr const char* kServerVariable = "ASSAY_CHECK_SERVER";
constexpr const char* kCallerVariable = "ASSAY_CHECK_CALLER";

std::string ExistingFile(const char* flag, const std::string& name) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(name, ignored)) return std::filesystem::absolute(name);
  throw InputError(fmt::format("{}: there is no file {}", flag, Shown(name)));
}

void AddProblem(const Flags& flags, Options& options) {
  if (flags.problem.empty() || flags.solution.empty())
    throw InputError("--problem and --solution go together; give both");
  if (!flags.plugins.empty() || options.models.any() || !options.speed.baselines.empty())
    throw InputError(
        "--solution is what the run tests; leave out --plugin, --model and --baseline");
  // A generated kernel may have been fitted to the inputs of earlier runs.
  if (options.policy.strict && !flags.seed_given && !options.listing) {
    if (options.shard.count > 0 || options.policy.update_goldens) {
      throw InputError(
          "with --solution, --strict draws a fresh seed, which shards and goldens cannot share; "
          "give --seed");
    }
    options.seed = std::random_device()() % 1'000'000'000 + 1;
    std::cerr << fmt::format("note: --strict has drawn --seed {}\n", options.seed);
  }
  if (!options.huge)
    std::cerr << "note: a large problem runs at reduced sizes; --huge keeps its own\n";
  Source source = PythonSource(
      flags.solution, DataFolder() / "python/assay/_check/problem_plugin.py", options.python);
  source.command.environment = {"ASSAY_PROBLEM=" + ExistingFile("--problem", flags.problem),
                                "ASSAY_SOLUTION=" + ExistingFile("--solution", flags.solution),
                                "ASSAY_PROBLEM_DTYPE=" + options.dtype,
                                "ASSAY_PROBLEM_DEVICE=" + options.device,
                                fmt::format("ASSAY_PROBLEM_SEED={}", options.seed),
                                fmt::format("ASSAY_PROBLEM_STRICT={:d}", options.policy.strict),
                                fmt::format("ASSAY_PROBLEM_WHOLE={:d}", options.huge)};
  // Importing takes longer than checking, so one process does it for all the workers.
  source.command.server =
      std::make_shared<ForkServer>(source.command, source.WarmUpSeconds(), options.stop);
  options.plugins.push_back(std::move(source));
  options.no_diagnosis = true;  // Its layers need not be the reference's.
}

void UseCallersServer(const char* server, const char* caller, Options& options) {
  if (options.plugins.size() != 1)
    throw InputError("assay.check brings its own kernel; leave out --plugin");
  const int channel = std::stoi(server);
  CheckSystem(fcntl(channel, F_SETFD, FD_CLOEXEC), kServerVariable);
  options.plugins[0].label = "the check";
  options.plugins[0].command.server = std::make_shared<ForkServer>(Fd(channel));
  options.repro_caller = caller;
}

}  // namespace

void AddCheckedFunction(const Flags& flags, Options& options) {
  const char* server = std::getenv(kServerVariable);
  const char* caller = std::getenv(kCallerVariable);
  const bool problem = !flags.problem.empty() || !flags.solution.empty();
  if (!problem && (server == nullptr || caller == nullptr)) return;
  if (options.performance && problem)
    throw InputError("--solution times nothing; leave --performance out");
  if (options.performance && !options.speed.relative_to.starts_with("baseline."))
    throw InputError("leave --performance out; to time a check, pass min_speedup= or baseline=");
  if (!options.speed.baselines.empty() && options.performance)
    throw InputError("leave --baseline out; a check is timed against its baseline=");
  if (flags.sanitize)
    throw InputError("assay.check and --solution fork their workers; leave --sanitize out");
  if (problem) {
    AddProblem(flags, options);
  } else {
    UseCallersServer(server, caller, options);
  }
  options.only_source = options.plugins[0].label;
  options.other_plugins = true;
}

}  // namespace assay
