#include "runner/cli/commands.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "runner/base/error.h"
#include "runner/base/files/atomic_file.h"
#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/cli/arguments.h"
#include "runner/device/hardware.h"
#include "runner/plan/devices.h"
#include "runner/plan/model_suite.h"
#include "runner/report/escape.h"
#include "runner/report/listing.h"
#include "runner/report/progress_bar.h"
#include "runner/results/run.h"
#include "runner/verdict/account.h"

namespace assay {
namespace {

void CheckSuiteFile(const std::string& file, const ModelOptions& models) {
  if (models.names.empty())
    throw InputError("--write-suite saves the cases that a model runs; add --model");
  for (const std::string& model : models.names) {
    std::error_code absent;
    if (std::filesystem::equivalent(file, model, absent))
      throw InputError("--write-suite would overwrite " + Shown(model) + "; name another file");
  }
  if (file != "-") CheckWritable(file);
}

int ListCommand(Arguments& arguments) {
  const std::string& suite_file = arguments.suite_file;
  if (!suite_file.empty()) CheckSuiteFile(suite_file, arguments.options.models);
  if (!arguments.options.performance) arguments.options.accuracy = true;
  const Policy policy(arguments.options.policy);
  const Plan plan(arguments.options);
  std::string text = arguments.list_ops ? ListOps(plan) : ListTests(plan, policy);
  if (suite_file == "-") {
    text = SuiteOfModels(plan, arguments.options).text;
  } else if (!suite_file.empty()) {
    const ModelSuite suite = SuiteOfModels(plan, arguments.options);
    WriteAtomically(suite_file, suite.text);
    std::cerr << "wrote " << Count(suite.cases, "case") << " to " << Shown(suite_file) << "\n";
  }
  std::cout << text << std::flush;
  for (const proto::Environment& environment : plan.environments) {
    std::cerr << DescribeHardware(environment) << "\n";
  }
  for (const auto& notes : {plan.notes, policy.Notes(plan.KernelNames())}) {
    for (const std::string& note : notes) std::cerr << "note: " << note << "\n";
  }
  const Options& options = arguments.options;
  if (arguments.list_ops && !options.plugins.empty() && options.keep.empty() && plan.models.empty())
    std::cerr << "note: these are the ops of your kernels; -k '*' shows every op\n";
  return 0;
}

// A shard that ends without results must not leave an earlier run's file for `assay merge` to find.
// That file gets another name until this shard has written its own. Returns that name, or nothing.
std::string SetAsideEarlierShard(const std::vector<std::string>& words) {
  const std::string file = ShardFileOf(words);
  if (file.empty()) return "";
  std::string aside = file + ".earlier";
  std::error_code error;
  if (std::filesystem::is_regular_file(std::filesystem::symlink_status(file, error)))
    std::filesystem::rename(file, aside, error);
  return aside;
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

// `earlier` is the file that SetAsideEarlierShard made.
int RunCommand(const Arguments& arguments, const std::string& earlier) {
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
  const Plan plan(options);
  if (options.policy.update_goldens) CheckGoldensWritable(options, plan);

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
    std::remove(earlier.c_str());
  } catch (const InputError& error) {
    unsaved += (unsaved.empty() ? "" : "\n") + std::string(error.what());
  }
  for (const proto::Result& result : results.results()) {
    if (unsaved.empty() && !result.accuracy().dump_error().empty())
      unsaved = "--dump: " + result.accuracy().dump_error();
  }
  if (!unsaved.empty()) throw InputError(unsaved);
  return Conclude(results);
}

}  // namespace

int Conclude(const proto::Results& results) {
  if (const std::string why = WhyUnusable(results); !why.empty()) throw InputError(why);
  return ExitStatus(results);
}

int RunCommandLine(const std::vector<std::string>& words, const std::string& program,
                   Signals& signals) {
  try {
    const std::string earlier = SetAsideEarlierShard(words);
    Arguments arguments = ParseArguments(words, program);
    arguments.options.stop = &signals.stop;
    signals.watched = arguments.command == Arguments::Command::kRun || arguments.runs_tests;
    int status = 0;
    if (arguments.command == Arguments::Command::kPrint) std::cout << arguments.text << std::flush;
    if (arguments.command == Arguments::Command::kList) status = ListCommand(arguments);
    if (arguments.command == Arguments::Command::kRun) status = RunCommand(arguments, earlier);
    if (arguments.command == Arguments::Command::kUpdateGoldens)
      status = UpdateGoldensCommand(arguments);
    if (arguments.command == Arguments::Command::kOther) status = arguments.other(arguments);
    return status;
  } catch (const Interrupted&) {
    std::cerr << "assay: interrupted; no result was written\n";
  } catch (const std::exception& error) {
    std::cerr << "assay: " << WithoutLogCommands(Printable(error.what())) << "\n";
  }
  return 2;
}

}  // namespace assay
