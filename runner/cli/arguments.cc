#include "runner/cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/cli/commands.h"
#include "runner/cli/flags.h"
#include "runner/plan/shard_choice.h"

namespace assay {
namespace {

CLI::Option* AddTarget(CLI::App& app, const char* name, FlagSet::Target target, const char* help) {
  return std::visit([&](auto* value) { return app.add_option(name, *value, help); }, target);
}

// A script's empty variable leaves a flag with no value, or with the next flag for one. Either
// would turn a check off without a word.
std::string WhyNoValue(const std::string& value) {
  if (Trim(value).empty()) return "expected a value, found an empty one";
  const bool is_flag = value == "-k" || value == "-x" ||
                       (value.starts_with("--") && value.size() > 2 &&
                        value.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") >= value.find('='));
  return is_flag ? "expected a value, found the flag " + value : "";
}

// CLI11 would take the next word for the value of `--flag=`.
void RefuseEmptyAssignments(const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word == "--") return;
    if (word.starts_with("--") && word.find('=') + 1 == word.size())
      throw InputError(Printable(word.substr(0, word.size() - 1)) + ": " + WhyNoValue(""));
  }
}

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
Exit status: 0 clean, 1 a failing verdict, 2 bad usage or input, or nothing was checked.)";

void AddSelection(FlagSet set, Options& options, Flags& flags) {
  set.Group("Which tests");
  set.Option("--plugin", &flags.plugins, "FILE",
             "Load a plugin, and select only its kernels unless -k is given");
  set.Option("--problem", &flags.problem, "FILE",
             "A KernelBench problem, whose Model is the reference for --solution");
  set.Option("--solution", &flags.solution, "FILE", "The file that defines ModelNew");
  set.Option("-k", &options.keep, "GLOB",
             "Select the tests whose whole id matches; * also matches /");
  set.Option("-x", &options.drop, "GLOB", "Leave out the tests whose id matches");
  set.Option("--device", &options.device, "NAME",
             "Only this device, which must be there: cpu, cuda or cuda-sim");
  set.Option("--dtype", &options.dtype, "DTYPE", "Only this dtype, such as bf16");
  set.Option("--shape", &flags.shapes, "DIMS",
             "Run this case instead of the standard ones, such as 33x768 or 33x768-epsilon=1e-6");
  set.Option("--suite", &flags.suites, "FILE",
             "Run this file's cases instead of the standard ones");
  set.Option("--case-set", &flags.case_set, "N", "Leave out the built-in cases of later sets");
  set.Switch("--quick", options.quick,
             "Only a few small cases of each kind, for slow kernels and interpreters");
  set.Option("--explore", &flags.explore, "N",
             "Add this many generated cases for each op, drawn from --seed");
  set.Switch("--batch-invariant", options.batch_invariant,
             "Fail a kernel if a row's bits depend on the batch that it is in");
  set.Option("--hardware", &flags.hardware, "TAGS",
             "List another machine's tests and run nothing, such as 'h100 cuda=12.4'");
  set.Switch("--huge", options.huge, "Add the largest cases, some of which need gigabytes");
  set.Switch("--cudnn", options.cudnn, "Check cuDNN's kernels too");
  set.Option("--shard", &flags.shard, "I/N",
             "Only part I of N, from 0; auto asks Slurm, Open MPI or GoogleTest's variables. "
             "{shard} in an output file's name becomes I");
}

void AddModels(FlagSet set, Options& options, Flags& flags) {
  set.Group("Whole models");
  set.Option("--model", &options.models.names, "NAME",
             "An ONNX file, t5_small, bert_base, llama_tiny, resnet50, mobilenet_v3_large or all. "
             "It takes --shape BATCHxSEQUENCE or --suite full");
  set.Option("--use", &flags.uses, "OP=KERNEL",
             "Give this op's nodes to that kernel, and time the model against itself without it");
  set.Option("--backend", &options.models.backends, "NAME",
             "Run the nodes on this backend, or on the first of several: fused+onednn");
  set.Option("--onnx-tests", &options.models.onnx_tests, "DIR",
             "Run ONNX's standard test folders in DIR against their stored outputs");
}

void AddChecks(FlagSet set, Options& options, Flags& flags) {
  set.Group("How they are checked");
  set.Option("--seed", &options.seed, "N", "Use other inputs");
  set.Option("--repeat", &options.repeat, "N",
             "Run each test this many times; at least and by default 2");
  set.Switch("--check-all", options.check_all,
             "Compute the reference for every row of a very large case");
  set.Option("--max-failures", &flags.max_failures, "N", "Stop after this many failing tests");
  set.Switch("--no-diagnosis", options.no_diagnosis,
             "Do not shrink a failure, or look for what it depends on");
  set.Option("--goldens", &flags.goldens, "DIR", "Your goldens, on top of the built-in ones");
  set.Option("--skiplists", &flags.skiplists, "DIR",
             "Your skip lists, on top of the built-in ones");
  PolicyOptions& policy = options.policy;
  set.Switch("--update-goldens", policy.update_goldens,
             "Record what passed, in this run or in the result files that follow");
  set.Switch("--require-goldens", policy.require_goldens, "Fail a test that has no golden");
  set.Switch("--bitwise", policy.bitwise, "Other bits than the golden's are a regression");
  set.Switch("--no-skip", policy.no_skip, "Run the tests that skip lists skip");
  set.Switch("--strict", policy.strict,
             "Fail on every doubt: what is inconclusive, weak, declined, or named but untested");
}

void AddSpeedRules(FlagSet set, Options& options, Flags& flags) {
  set.Group("What times are held against");
  set.Option("--baseline", &options.speed.baselines, "OLD",
             "An older plugin or build folder, to run side by side; or an older result file");
  set.Option("--threshold", &flags.threshold, "PERCENT",
             "The slowdown that must be caught; by default 5");
  set.Option("--relative-to", &options.speed.relative_to, "KERNEL",
             "Time each test side by side with this kernel");
  set.Option("--min-speedup", &flags.min_speedup, "TIMES", "Require this speedup over that kernel");
  set.Option("--time-budget", &flags.budget, "SECONDS",
             "For all timing; it goes to the tests that are still undecided");
  set.Switch("--fail-inconclusive", options.policy.fail_inconclusive,
             "Fail the run when a verdict is INCONCLUSIVE");
  set.Switch("--fail-on-counters", options.speed.fail_on_counters,
             "Fail the run when a counter is not the baseline's");
}

void AddPython(FlagSet set, Flags& flags) {
  set.Group("Python plugins");
  set.Option("--python", &flags.interpreter, "PATH",
             "The interpreter or virtual environment; by default python3");
  set.Option("--baseline-python", &flags.baseline_interpreter, "PATH",
             "Another one for --baseline");
  set.Option("--warmup-timeout", &flags.warm_up_seconds, "SECONDS",
             "For importing, and for each test's first call; by default 300 s");
}

void AddGpu(FlagSet set, Options& options, Flags& flags) {
  set.Group("On a GPU");
  set.Option("--cache", &flags.cache, "MODE",
             "hot, the default, or cold: flush L2 before each timed call");
  set.Switch("--graph", options.graph, "Time replays of a CUDA graph");
  set.Switch("--sanitize", flags.sanitize, "Check under compute-sanitizer");
}

void AddResources(FlagSet set, Options& options, Flags& flags) {
  set.Group("Resources");
  set.Option("-j,--jobs", &flags.jobs, "N",
             "Tests checked at once; by default one for each core, up to 16");
  set.Option("--threads", &flags.threads, "N",
             "Threads for a timed CPU kernel; by default one for each core");
  set.Option("--timeout", &flags.timeout, "SECONDS",
             "For one test; by default 30 s, and more for large cases");
  set.Option("--memory-limit", &options.memory_limit_bytes, "GIB",
             "For one worker; by default a share of what is free");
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

void RefuseExtras(const CLI::App& app) {
  std::vector<std::string> extras = app.remaining(true);
  std::erase(extras, "--");
  if (extras.empty()) return;
  std::vector<std::string> words;
  for (const CLI::Option* option : app.get_options()) words.push_back(option->get_name());
  for (const CLI::App* command : app.get_subcommands({})) words.push_back(command->get_name());
  const std::string word = extras[0].substr(0, extras[0].find('='));
  if (word == "--write-suite")
    throw InputError("--write-suite belongs to a listing: assay list --model M --write-suite FILE");
  const std::string hint = word.ends_with(".so") || word.ends_with(".py")
                               ? "; put --plugin before it"
                               : DidYouMean(word, words);
  throw InputError(fmt::format("unknown argument `{}`{}", Printable(extras[0]),
                               hint.empty() ? "; see --help" : hint));
}

}  // namespace

void FlagSet::Group(const char* title) const { app_->option_defaults()->group(title); }

void FlagSet::Option(const char* name, Target value, const char* type, const char* help,
                     bool required) const {
  AddTarget(*app_, name, value, help)
      ->type_name(type)
      ->allow_extra_args(false)
      ->required(required)
      ->check(WhyNoValue);
}

void FlagSet::Switch(const char* name, bool& value, const char* help) const {
  app_->add_flag(name, value, help);
}

void FlagSet::Positional(const char* name, Target value, const char* help, bool required) const {
  AddTarget(*app_, name, value, help)->type_name("")->required(required);
}

FlagSet FlagSet::Subcommand(const char* name, const char* help,
                            std::function<void()> chosen) const {
  return FlagSet(*app_->add_subcommand(name, help)->callback(std::move(chosen)));
}

void FlagSet::OwnFlagsOnly() const { app_->fallthrough(false); }

void FlagSet::Footer(const char* text) const { app_->footer(text); }

std::string ShardFileOf(const std::vector<std::string>& words) {
  std::string shard;
  std::string json;
  std::vector<std::string> baselines;
  CLI::App app;
  app.allow_extras()->add_option("--shard", shard);
  app.add_option("--json", json);
  app.add_option("--baseline", baselines)->expected(0, 1)->take_all();
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
    if (shard.empty()) return "";
    NameForShard(ChooseShard(shard, [](const char* name) { return std::getenv(name); }), "--json",
                 json);
  } catch (const std::runtime_error&) {
    return "";  // ParseArguments says what is wrong.
  }
  const bool is_read = std::ranges::any_of(baselines, [&](const std::string& baseline) {
    std::error_code absent;
    return std::filesystem::equivalent(baseline, json, absent);
  });
  return is_read ? "" : json;
}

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
  const FlagSet set(app);
  AddSelection(set, options, flags);
  AddModels(set, options, flags);
  AddChecks(set, options, flags);
  AddSpeedRules(set, options, flags);
  AddPython(set, flags);
  AddGpu(set, options, flags);
  AddResources(set, options, flags);
  set.Group("Output");
  DeclareReportFlags(set, arguments);
  set.Option("--dump", &options.dump_folder, "DIR",
             "Write tensors as .npy for each failure, and for an id given to -k in full");

  set.Group("Options");
  CLI::App* list = app.add_subcommand("list", "Print the selected tests, and run nothing");
  list->footer("It takes the flags that select tests; see assay --help.");
  list->add_flag("--ops", arguments.list_ops, "Print ops and their kernels instead");
  FlagSet(*list).Option("--write-suite", &arguments.suite_file, "FILE",
                        "Save the cases that the nodes of --model run, for --suite");
  DeclareMerge(set, arguments);
  DeclareReportCommands(set, arguments);
  DeclareSkipListCommands(set, arguments);
  DeclareInit(set, arguments);
  DeclareCalibrate(set, arguments);
  DeclareTime(set, arguments);
  DeclareDebug(set, arguments);
  DeclareBisect(set, arguments);

  RefuseEmptyAssignments(words);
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
  options.named_goldens = !flags.goldens.empty();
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
  flags.seed_given = app.count("--seed") > 0;

  options.listing = arguments.command == Arguments::Command::kList;
  options.fit_cases = !options.listing;
  ApplyFlags(std::move(flags), arguments);
  return arguments;
}

}  // namespace assay
