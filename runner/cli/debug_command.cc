#include <fmt/core.h>

#include <filesystem>
#include <memory>

#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/cli/commands.h"
#include "runner/report/publish.h"
#include "runner/results/run.h"

namespace assay {
namespace {

std::vector<std::string> DebuggerCommand(std::vector<std::string> words) {
  if (words.empty()) words = {"gdb", "--args"};
  const std::filesystem::path program = FindProgram(words[0]);
  if (program.empty()) {
    throw InputError(
        fmt::format("debug: the program `{}` was not found; install it, or name another after --",
                    Printable(words[0])));
  }
  words[0] = program;
  return words;
}

void RequireOneTest(const Plan& plan, const std::string& id) {
  std::vector<const Test*> tests;
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) tests.push_back(&test);
  }
  if (tests.size() <= 1) return;
  throw InputError(Printable(fmt::format(
      "debug: expected one test, and `{}` selects {}; {}", id, tests.size(),
      tests[0]->id == tests[1]->id ? "add --device" : "give a whole id, such as " + tests[0]->id)));
}

int Debug(const std::vector<std::string>& command, Arguments& arguments) {
  Options& options = arguments.options;
  if (options.keep.size() > 1) throw InputError("debug: ID names the test; leave out -k");
  if (options.models.any()) {
    throw InputError(
        "debug: expected a kernel's test; a model's failure prints the id of one that repeats its "
        "node");
  }
  if (options.performance || !options.speed.baselines.empty() || !options.sanitizer.empty()) {
    throw InputError(
        "debug: leave out --performance, --baseline and --sanitize; a profiler or a sanitizer goes "
        "after --, and --repeat gives it more calls");
  }
  options.debugger = DebuggerCommand(command);
  options.accuracy = options.no_diagnosis = options.policy.no_skip = true;
  CheckReports(arguments.reports);
  const Policy policy(options.policy);
  const Plan plan(options);
  RequireOneTest(plan, options.keep[0]);
  Progress silent;
  proto::Results results = Run(plan, options, policy, silent);
  Publish(results, arguments.reports);
  return Conclude(results);
}

}  // namespace

void DeclareDebug(FlagSet root, Arguments& arguments) {
  const auto id = std::make_shared<std::string>();
  const auto command = std::make_shared<std::vector<std::string>>();
  const FlagSet set = root.Subcommand(
      "debug", "Run one test with its kernel under a debugger or a profiler", [=, &arguments] {
        arguments.options.keep.push_back(*id);
        arguments.Choose([=](Arguments& parsed) { return Debug(*command, parsed); });
      });
  set.Positional("ID", id.get(), "The test, as a failure prints it");
  set.Positional("COMMAND", command.get(),
                 "After --: what starts the kernel's process; by default `gdb --args`",
                 /*required=*/false);
  set.Footer("It takes the flags of the failure's own command, such as --plugin and --device.");
}

}  // namespace assay
