#include "runner/cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "runner/base/dtype.h"
#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/cli/flags.h"

namespace assay {
namespace {

constexpr const char* kExamples = R"(Examples:
  assay --accuracy --plugin acme.so                    check your kernels
  assay --accuracy --performance -k 'softmax/*'        check and time every softmax kernel
  assay --performance --plugin acme.so --shape 64x4096 time your own shape
  assay --accuracy --plugin acme.so --repeat 100       look for rare races
  assay list --ops                                     show the ops and their shapes

A test's id is op/kernel/dtype/case.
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
  app.add_flag("--huge", options.huge, "Add the cases of over 2^31 elements, which need gigabytes");
  app.add_flag("--cudnn", options.cudnn, "Check cuDNN's kernels too");
}

void AddChecks(CLI::App& app, Options& options, Flags& flags) {
  app.option_defaults()->group("How they are checked");
  app.add_option("--seed", options.seed, "Use other inputs")->type_name("N");
  app.add_option("--repeat", options.repeat, "Run each test this many times, not twice")
      ->type_name("N");
  app.add_flag("--check-all", options.check_all,
               "Compute the reference for every row of a very large case");
  app.add_option("--goldens", flags.goldens, "Your goldens, on top of the built-in ones")
      ->type_name("DIR");
  app.add_option("--skiplists", flags.skiplists, "Your skip lists, on top of the built-in ones")
      ->type_name("DIR");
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
  const std::vector<std::string> extras = app.remaining(true);
  if (extras.empty()) return;
  std::vector<std::string> words;
  for (const CLI::Option* option : app.get_options()) words.push_back(option->get_name());
  for (const CLI::App* command : app.get_subcommands({})) words.push_back(command->get_name());
  const std::string word = extras[0].substr(0, extras[0].find('='));
  const std::string hint =
      word.ends_with(".so") ? "; put --plugin before it" : DidYouMean(word, words);
  throw InputError(fmt::format("unknown argument `{}`{}", Printable(extras[0]),
                               hint.empty() ? "; see --help" : hint));
}

}  // namespace

Arguments ParseArguments(const std::vector<std::string>& words, const std::string& program) {
  Arguments arguments;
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
  AddChecks(app, options, flags);
  AddResources(app, options, flags);
  app.option_defaults()->group("Output");
  app.add_option("--json", arguments.json, "Write the results; - for standard output")
      ->type_name("FILE");
  app.add_option("--dump", options.dump_folder,
                 "Write tensors as .npy for each mismatch, and for an id given to -k in full")
      ->type_name("DIR");

  app.option_defaults()->group("Options");
  CLI::App* list = app.add_subcommand("list", "Print the selected tests, and run nothing");
  list->footer("It takes the flags that select tests; see assay --help.");
  list->add_flag("--ops", arguments.list_ops, "Print ops and their kernels instead");

  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForVersion&) {
    return {Arguments::Command::kPrint, app.version() + "\n", {}, "", false};
  } catch (const CLI::CallForHelp&) {
    return {Arguments::Command::kPrint, app.help(), {}, "", false};
  } catch (const CLI::ParseError& error) {
    throw InputError(Printable(error.what()) + "; see --help");
  }
  RefuseExtras(app);
  if (*list) arguments.command = Arguments::Command::kList;
  options.listing = arguments.command == Arguments::Command::kList;
  ApplyFlags(flags, program, options);
  return arguments;
}

}  // namespace assay
