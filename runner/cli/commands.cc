#include "runner/cli/commands.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "runner/base/error.h"
#include "runner/base/files/atomic_file.h"
#include "runner/base/text.h"
#include "runner/cli/arguments.h"
#include "runner/device/hardware.h"
#include "runner/plan/devices.h"
#include "runner/report/escape.h"
#include "runner/report/listing.h"
#include "runner/report/progress_bar.h"
#include "runner/results/run.h"
#include "runner/verdict/findings.h"

namespace assay {
namespace {

int ListCommand(Arguments& arguments) {
  if (!arguments.options.performance) arguments.options.accuracy = true;
  const Policy policy(arguments.options.policy);
  const Plan plan(arguments.options);
  std::cout << (arguments.list_ops ? ListOps(plan) : ListTests(plan, policy)) << std::flush;
  for (const proto::Environment& environment : plan.environments) {
    std::cerr << DescribeHardware(environment) << "\n";
  }
  for (const auto& notes : {plan.notes, policy.Notes(plan.KernelNames())}) {
    for (const std::string& note : notes) std::cerr << "note: " << note << "\n";
  }
  return 0;
}

// Notes each flag that had nothing to act on, so that a check which never ran does not look like
// one that passed.
void NoteIdleFlags(const Options& options, std::vector<std::string>& notes) {
  const SpeedOptions& speed = options.speed;
  const bool compares =
      !speed.baselines.empty() || !speed.relative_to.empty() || !options.models.uses.empty();
  if (speed.threshold_given && !(compares && options.performance)) {
    notes.emplace_back(
        "--threshold gates nothing without --performance and one of --baseline, --relative-to and "
        "--use");
  }
  if (speed.fail_on_counters && speed.baselines.empty())
    notes.emplace_back("--fail-on-counters gates nothing without --baseline");
  if (!options.python.baseline_interpreter.empty() && speed.baselines.empty())
    notes.emplace_back("--baseline-python runs nothing without --baseline");
}

// Does what a sharded process owes its launcher. It must come before planning, and before any
// thread starts.
void EnterShard(const Options& options) {
  // Bazel fails a sharded test that does not touch this file to say that it took only its part.
  const char* status_file = std::getenv("GTEST_SHARD_STATUS_FILE");
  if (status_file != nullptr && options.shard.origin.starts_with("GTEST"))
    std::ofstream(status_file, std::ios::app).flush();
  TakeRanksGpu(options);
}

int RunCommand(const Arguments& arguments) {
  const Options& options = arguments.options;
  if (!options.accuracy && !options.performance)
    throw InputError("expected --accuracy, --performance or both; see --help");
  std::vector<std::filesystem::path> inputs(options.speed.baselines.begin(),
                                            options.speed.baselines.end());
  for (const Source& plugin : options.plugins) inputs.emplace_back(plugin.plugin);
  inputs.insert(inputs.end(), options.models.names.begin(), options.models.names.end());
  CheckReports(arguments.reports, inputs);
  if (!options.dump_folder.empty())
    CheckWritable(std::filesystem::path(options.dump_folder) / "x.npy");
  EnterShard(options);
  const Policy policy(options.policy);
  Plan plan(options);
  if (options.policy.update_goldens) CheckGoldensWritable(options, plan);

  const std::filesystem::path& goldens = options.policy.golden_folders.back();
  if (arguments.named_goldens && !options.policy.update_goldens &&
      !std::filesystem::exists(goldens)) {
    plan.notes.push_back("--goldens " + goldens.string() + " does not exist, so it has no goldens");
  }

  NoteIdleFlags(options, plan.notes);

  ProgressBar progress;
  proto::Results results = Run(plan, options, policy, progress);
  std::string unsaved;
  std::string updated;
  try {
    if (options.policy.update_goldens) updated = RecordGoldens(options, results);
  } catch (const InputError& error) {
    unsaved = error.what();
  }
  try {
    Publish(results, arguments.reports, updated);
  } catch (const InputError& error) {
    unsaved += (unsaved.empty() ? "" : "\n") + std::string(error.what());
  }
  if (!unsaved.empty()) throw InputError(unsaved);
  const int status = ExitStatus(results);
  if (status == 2) throw InputError("no test ran: every selected test was skipped");
  return status;
}

}  // namespace

int RunCommandLine(const std::vector<std::string>& words, const std::string& program,
                   const std::atomic<bool>& stop) {
  try {
    Arguments arguments = ParseArguments(words, program);
    arguments.options.stop = &stop;
    int status = 0;
    if (arguments.command == Arguments::Command::kPrint) std::cout << arguments.text << std::flush;
    if (arguments.command == Arguments::Command::kList) status = ListCommand(arguments);
    if (arguments.command == Arguments::Command::kRun) status = RunCommand(arguments);
    if (arguments.command == Arguments::Command::kUpdateGoldens)
      status = UpdateGoldensCommand(arguments);
    if (arguments.command == Arguments::Command::kOther) status = arguments.other(arguments);
    if (!std::cout) throw InputError("cannot write to standard output");
    return status;
  } catch (const Interrupted&) {
    std::cerr << "assay: interrupted; no result was written\n";
  } catch (const std::exception& error) {
    std::cerr << "assay: " << WithoutLogCommands(Printable(error.what())) << "\n";
  }
  return 2;
}

}  // namespace assay
