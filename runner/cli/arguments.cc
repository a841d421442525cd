#include "runner/cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "runner/base/dtype.h"
#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/cli/calibrate_command.h"
#include "runner/cli/flags.h"
#include "runner/cli/init_command.h"
#include "runner/cli/report_commands.h"
#include "runner/cli/shard_commands.h"
#include "runner/cli/skiplist_commands.h"
#include "runner/cli/time_command.h"

namespace assay {
namespace {

constexpr const char* kExamples = R"(Examples:
  assay --accuracy --plugin acme.so                    check your kernels
  assay --accuracy --performance -k 'softmax/*'        check and time every softmax kernel
  assay --performance --plugin acme.so --shape 64x4096 time your own shape
  assay --performance --plugin new.so --baseline old/  fail if they got slower
  assay --accuracy --plugin acme.so --repeat 100       look for rare races
  assay --accuracy --update-goldens                    record what passed, to compare with later
  assay --accuracy --performance --model t5_small --use rms_norm=acme.fast --plugin acme.so
                                                       try your kernel in a whole model
  assay list --ops                                     show the ops and their shapes

A test's id is op/kernel/dtype/case, or model/backend/dtype/shape.
Exit status: 0 clean, 1 a failing verdict, 2 bad usage or input, or no test ran.)";

void AddSelection(CLI::App& app, Options& options, Flags& flags) {
  const auto repeatable = [&](const char* name, std::vector<std::string>& values, const char* type,
                              const char* help) {
    app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  };
  app.option_defaults()->group("Which tests");
  repeatable("--plugin", flags.plugins, "FILE",
             "Load a plugin, and select only its kernels unless -k is given");
  repeatable("-k", options.keep, "GLOB",
             "Select the tests whose whole id matches; * also matches /");
  repeatable("-x", options.drop, "GLOB", "Leave out the tests whose id matches");
  app.add_option("--device", options.device,
                 "Only this device, which must be there: cpu, cuda or cuda-sim")
      ->type_name("NAME");
  app.add_option("--dtype", options.dtype, "Only this dtype, such as bf16")->type_name("DTYPE");
  repeatable("--shape", flags.shapes, "DIMS",
             "Run this case instead of the standard ones, such as 33x768 or 33x768-epsilon=1e-6");
  repeatable("--suite", flags.suites, "FILE", "Run this file's cases instead of the standard ones");
  app.add_option("--case-set", flags.case_set, "Leave out the built-in cases of later sets")
      ->type_name("N");
  app.add_option("--hardware", flags.hardware,
                 "List another machine's tests and run nothing, such as 'h100 cuda=12.4'")
      ->type_name("TAGS");
  app.add_flag("--huge", options.huge, "Add the cases of over 2^31 elements, which need gigabytes");
  app.add_flag("--cudnn", options.cudnn, "Check cuDNN's kernels too");
}

void AddChecks(CLI::App& app, Options& options, Flags& flags) {
  app.option_defaults()->group("How they are checked");
  app.add_option("--seed", options.seed, "Use other inputs")->type_name("N");
  app.add_option("--repeat", options.repeat,
                 "Run each test this many times; at least and by default 2")
      ->type_name("N");
  app.add_flag("--check-all", options.check_all,
               "Compute the reference for every row of a very large case");
  app.add_option("--goldens", flags.goldens, "Your goldens, on top of the built-in ones")
      ->type_name("DIR");
  app.add_option("--skiplists", flags.skiplists, "Your skip lists, on top of the built-in ones")
      ->type_name("DIR");
  PolicyOptions& policy = options.policy;
  app.add_flag("--update-goldens", policy.update_goldens,
               "Record what passed, in this run or in the result files that follow");
  app.add_flag("--require-goldens", policy.require_goldens, "Fail a test that has no golden");
  app.add_flag("--bitwise", policy.bitwise, "Other bits than the golden's are a regression");
  app.add_flag("--no-skip", policy.no_skip, "Run the tests that skip lists skip");
}

// Without a run, the words that --update-goldens leaves over are result files.
bool TakeResultFiles(const CLI::App& app, Arguments& arguments) {
  const Options& options = arguments.options;
  if (!options.policy.update_goldens || options.accuracy || options.performance) return false;
  const std::vector<std::string> words = app.remaining(true);
  if (std::ranges::any_of(words, [](const auto& word) { return word.starts_with('-'); })) {
    return false;
  }
  if (words.empty()) {
    throw InputError("--update-goldens: expected --accuracy, or result files after it");
  }
  arguments.result_files = words;
  arguments.command = Arguments::Command::kUpdateGoldens;
  return true;
}

Arguments Print(std::string text) {
  Arguments arguments;
  arguments.command = Arguments::Command::kPrint;
  arguments.text = std::move(text);
  return arguments;
}

void AddGpu(CLI::App& app, Options& options, Flags& flags) {
  app.option_defaults()->group("On a GPU");
  app.add_option("--cache", flags.cache,
                 "hot, the default, or cold: flush L2 before each timed call")
      ->type_name("MODE");
  app.add_flag("--graph", options.graph, "Time replays of a CUDA graph");
  app.add_flag("--sanitize", flags.sanitize, "Check under compute-sanitizer");
}

void AddResources(CLI::App& app, Options& options, Flags& flags) {
  app.option_defaults()->group("Resources");
  app.add_option("-j,--jobs", flags.jobs,
                 "Tests checked at once; by default one for each core, up to 16")
      ->type_name("N");
  app.add_option("--threads", flags.threads,
                 "Threads for a timed CPU kernel; by default one for each core")
      ->type_name("N");
  app.add_option("--timeout", flags.timeout,
                 "For one test; by default 30 s, and more for large cases")
      ->type_name("SECONDS");
  app.add_option("--memory-limit", options.memory_limit_bytes,
                 "For one worker; by default a share of what is free")
      ->type_name("GIB");
}

void RefuseExtras(const CLI::App& app) {
  std::vector<std::string> extras = app.remaining(true);
  std::erase(extras, "--");
  if (extras.empty()) return;
  std::vector<std::string> words;
  for (const CLI::Option* option : app.get_options()) words.push_back(option->get_name());
  for (const CLI::App* command : app.get_subcommands({})) words.push_back(command->get_name());
  const std::string word = extras[0].substr(0, extras[0].find('='));
  const std::string hint = word.ends_with(".so") || word.ends_with(".py")
                               ? "; put --plugin before it"
                               : DidYouMean(word, words);
  throw InputError(fmt::format("unknown argument `{}`{}", Printable(extras[0]),
                               hint.empty() ? "; see --help" : hint));
}

}  // namespace

Arguments ParseArguments(const std::vector<std::string>& words, const std::string& program,
                         bool own_kernels) {
  Arguments arguments;
  arguments.program = program;
  Options& options = arguments.options;
  Flags flags;
  CLI::App app("Checks that model kernels are right and repeatable, and times them.", "assay");
  app.footer(kExamples)->allow_extras()->fallthrough()->require_subcommand(0, 1);
  app.get_formatter()->column_width(26);
  app.set_version_flag("--version", std::string("assay ") + Version());
  app.add_flag("--accuracy", options.accuracy, "Check every selected test");
  app.add_flag("--performance", options.performance,
               "Check the real layer shapes, and then time them");
  AddSelection(app, options, flags);
  ShardFlags shard;
  shard.Declare(FlagSet(app));
  flags.models.Declare(FlagSet(app), options);
  AddChecks(app, options, flags);
  flags.speed.Declare(FlagSet(app), options);
  flags.python.Declare(FlagSet(app));
  AddGpu(app, options, flags);
  AddResources(app, options, flags);
  app.option_defaults()->group("Output");
  DeclareReportFlags(FlagSet(app), arguments);
  app.add_option("--dump", options.dump_folder,
                 "Write tensors as .npy for each mismatch, and for an id given to -k in full")
      ->type_name("DIR");

  app.option_defaults()->group("Options");
  CLI::App* list = app.add_subcommand("list", "Print the selected tests, and run nothing");
  list->footer("It takes the flags that select tests; see assay --help.");
  list->add_flag("--ops", arguments.list_ops, "Print ops and their kernels instead");
  DeclareMerge(FlagSet(app), arguments);
  DeclareReportCommands(FlagSet(app), arguments);
  DeclareSkipListCommands(FlagSet(app), arguments);
  DeclareInit(FlagSet(app), arguments);
  DeclareCalibrate(FlagSet(app), arguments);
  DeclareTime(FlagSet(app), arguments);

  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForVersion&) {
    return Print(app.version() + "\n");
  } catch (const CLI::CallForHelp&) {
    return Print(app.help());
  } catch (const CLI::ParseError& error) {
    throw InputError(Printable(error.what()) + "; see --help");
  }
  if (options.policy.update_goldens && (flags.hardware || !app.get_subcommands().empty())) {
    throw InputError("--update-goldens needs a run or result files, and this command has neither");
  }
  if (!TakeResultFiles(app, arguments)) RefuseExtras(app);
  arguments.named_goldens = !flags.goldens.empty();
  if (*list || (flags.hardware && arguments.command == Arguments::Command::kRun)) {
    arguments.command = Arguments::Command::kList;
  }
  const bool reports =
      arguments.command == Arguments::Command::kRun ||
      (arguments.command == Arguments::Command::kOther && arguments.writes_reports);
  if (arguments.reports.any() && !reports) {
    throw InputError(
        "this command runs no test and writes no report; leave out --json and the like");
  }
  flags.own_kernels = own_kernels;
  flags.adds_entries = arguments.adds_entries;
  flags.reads_results_only =
      !arguments.loads_plugins || arguments.command == Arguments::Command::kUpdateGoldens;
  options.listing = arguments.command == Arguments::Command::kList;
  shard.Apply(arguments);
  flags.models.Apply(flags.shapes, flags.suites, options);
  ApplyFlags(flags, program, options);
  return arguments;
}

}  // namespace assay
