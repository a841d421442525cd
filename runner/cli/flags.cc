#include "runner/cli/flags.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "runner/base/dtype.h"
#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/cli/checked_function.h"
#include "runner/device/device_kind.h"
#include "runner/device/hardware.h"
#include "runner/plan/catalogue.h"
#include "runner/plan/project.h"
#include "runner/plan/python_source.h"
#include "runner/plan/shard_choice.h"
#include "runner/plan/suite.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Returns a flag's value, or throws InputError.
template <class T>
T InRange(const char* flag, T value, T least, T most) {
  if (value >= least && value <= most) return value;
  throw InputError(fmt::format("{}: expected {} to {}, found {}", flag, least, most, value));
}

// Sets the shard, and puts its number into the names of the output files.
void ApplyShardFlag(const Flags& flags, Arguments& arguments) {
  if (!flags.shard) return;
  if (arguments.command != Arguments::Command::kRun &&
      arguments.command != Arguments::Command::kList)
    throw InputError("--shard splits a run or a listing, and this command is neither");
  const ShardChoice& shard = arguments.options.shard =
      ChooseShard(*flags.shard, [](const char* name) { return std::getenv(name); });
  for (const auto& [flag, name] : arguments.reports.Files()) NameForShard(shard, flag, *name);
  if (shard.origin.empty() && Lower(*flags.shard) == "auto")
    std::cerr
        << "note: --shard auto found no scheduler's variables, so this process has all tests\n";
}

void AddUse(const std::string& text, ModelOptions& models) {
  const std::vector<std::string> parts = Split(text, '=');
  if (parts.size() != 2 || Trim(parts[0]).empty() || Trim(parts[1]).empty()) {
    throw InputError(fmt::format(
        "--use: expected OP=KERNEL, such as rms_norm=acme.fast, found `{}`", Printable(text)));
  }
  const std::string kernel(Trim(parts[1]));
  const auto [use, added] = models.uses.try_emplace(Lower(Trim(parts[0])), kernel);
  if (!added && use->second != kernel) {
    throw InputError(
        Printable(fmt::format("--use: {} is given to both {} and {}; try one in each run",
                              use->first, use->second, kernel)));
  }
}

// With a model, --shape and --suite are about the model, so this takes them out of `flags`.
void ApplyModelFlags(Flags& flags, Options& options) {
  ModelOptions& models = options.models;
  if (!models.any()) {
    if (!flags.uses.empty() || !models.backends.empty()) {
      throw InputError(fmt::format(
          "{} chooses a model's kernels; add --model, or select a kernel's own tests with -k",
          flags.uses.empty() ? "--backend" : "--use"));
    }
    if (std::ranges::count(flags.suites, "full") > 0 && !std::filesystem::exists("full"))
      throw InputError("--suite full sweeps a model's shapes; add --model");
    return;
  }
  if (models.names.empty() && !(flags.shapes.empty() && flags.suites.empty())) {
    throw InputError(
        "--onnx-tests takes its shapes from the data sets; leave --shape and --suite out, or add "
        "--model");
  }
  for (const std::string& text : flags.uses) AddUse(text, models);
  std::vector<std::string> backends;
  for (const std::string& stack : models.backends) {
    if (std::ranges::count(backends, stack) == 0) backends.push_back(stack);
  }
  models.backends = std::move(backends);
  models.shapes = std::exchange(flags.shapes, {});
  for (const std::string& suite : std::exchange(flags.suites, {})) {
    if (suite != "full") {
      throw InputError(
          fmt::format("--suite {}: a suite file holds the cases of kernels; a model takes --suite "
                      "full, or --shape",
                      Printable(suite)));
    }
    models.full_suite = true;
  }
}

void ApplySpeedFlags(const Flags& flags, Options& options) {
  SpeedOptions& speed = options.speed;
  speed.threshold_given = flags.threshold.has_value();
  if (flags.threshold) speed.threshold_percent = InRange("--threshold", *flags.threshold, 0.1, 1e4);
  if (flags.min_speedup)
    speed.min_speedup = InRange("--min-speedup", *flags.min_speedup, 1e-3, 1e6);
  if (flags.budget) speed.budget_seconds = InRange("--time-budget", *flags.budget, 0.01, 1e7);
  if (flags.min_speedup && speed.relative_to.empty()) {
    throw InputError("--min-speedup needs --relative-to, to name the kernel that it is over");
  }
  if (!speed.relative_to.empty() && options.accuracy && !options.performance) {
    throw InputError("--relative-to compares times; add --performance");
  }
}

void ApplyCaseFlags(const Flags& flags, Options& options) {
  if (flags.explore) options.explore = InRange("--explore", *flags.explore, 0, 100000);
  if (flags.max_failures)
    options.max_failures = InRange("--max-failures", *flags.max_failures, 1, 1000000);
  if (options.max_failures > 0 && !options.speed.baselines.empty()) {
    throw InputError(
        "--max-failures cannot tell new failures from those that --baseline excuses; leave one "
        "out");
  }
  if (options.explore > 0 &&
      (options.models.any() || !flags.shapes.empty() || !flags.suites.empty())) {
    throw InputError(
        "--explore adds to an op's standard cases, and --shape, --suite and --model replace them; "
        "leave one out");
  }
  if ((options.explore > 0 || options.batch_invariant) && options.performance && !options.accuracy)
    throw InputError("--explore and --batch-invariant add checks; add --accuracy");
  if (options.batch_invariant && options.models.any())
    throw InputError("--batch-invariant tests kernels on their own cases; leave --model out");
}

void ApplyPythonFlags(const Flags& flags, PythonOptions& options) {
  if (flags.interpreter) {
    options.interpreter = FindInterpreter(*flags.interpreter, "--python");
  } else if (const char* named = std::getenv("ASSAY_PYTHON")) {
    options.interpreter = named;
  }
  if (flags.baseline_interpreter)
    options.baseline_interpreter =
        FindInterpreter(*flags.baseline_interpreter, "--baseline-python");
  if (flags.warm_up_seconds)
    options.warm_up_seconds = InRange("--warmup-timeout", *flags.warm_up_seconds, 0.01, 1e6);
}

bool SameFolder(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::weakly_canonical(a / "", ignored) / "" == fs::weakly_canonical(b / "", ignored) / "";
}

// Takes the folder from the flag, or else from the project file, or else by its usual name. One
// that is named must exist, since a misspelt one would be read as empty.
fs::path ChooseFolder(const char* name, const std::string& flag,
                      const std::optional<NamedPath>& named, const Project& project,
                      bool may_be_new) {
  std::error_code ignored;
  if (flag.empty() && !named) return project.folder / name;
  fs::path folder = flag.empty() ? named->path : fs::path(flag);
  if (fs::is_directory(folder, ignored) || (may_be_new && !fs::exists(folder, ignored))) {
    return folder;
  }
  if (!flag.empty()) throw InputError(fmt::format("--{}: {} is no folder", name, Shown(folder)));
  named->place.Refuse(Shown(named->Existing("folder")) + " is no folder");
}

void AddFolders(const Flags& flags, const Project& project, Arguments& arguments) {
  Options& options = arguments.options;
  PolicyOptions& policy = options.policy;
  // The folder of goldens may not exist yet. A run reports missing goldens, so that hides nothing.
  const fs::path goldens = ChooseFolder("goldens", flags.goldens, project.goldens, project, true);
  policy.golden_folders = {DataFolder() / "goldens", goldens};
  policy.skiplist_folders = {DataFolder() / "skiplists",
                             ChooseFolder("skiplists", flags.skiplists, project.skiplists, project,
                                          arguments.adds_entries)};

  if (SameFolder(goldens, project.goldens ? project.goldens->path : project.folder / "goldens")) {
    options.cpu_output_hashes = project.cpu_output_hashes;
  }
  if (policy.update_goldens && flags.goldens.empty() && project.file.empty() &&
      SameFolder(goldens, policy.golden_folders.front())) {
    throw InputError(
        fmt::format("--update-goldens: {} holds the built-in goldens; name your own folder with "
                    "--goldens DIR",
                    Shown(goldens)));
  }
}

void ChooseCaseSet(const Flags& flags, const Project& project, Options& options) {
  options.case_set = flags.case_set.value_or(project.case_set);
  if (!flags.case_set && project.case_set == 0) options.case_set = kLatestCaseSet;
  if (options.case_set >= 1 && options.case_set <= kLatestCaseSet) return;
  const std::string why =
      fmt::format("the newest case set of this assay is {}, found {}{}", kLatestCaseSet,
                  options.case_set, options.case_set < 1 ? "" : "; upgrade assay");
  if (flags.case_set) throw InputError("--case-set: " + why);
  project.case_set_place.Refuse(why);
}

void AddSuite(const fs::path& file, Options& options) {
  for (const SuiteCase& item : ParseSuite(ReadText(file).utf8, file)) {
    options.user_cases.push_back(ToUserCase(item));
  }
}

// Lays the flags over the project file. The policy's lists of folders then have the built-in one
// first and the user's last. Those may be the same folder, and the user's need not exist.
void ApplyProject(const Flags& flags, Arguments& arguments) {
  Options& options = arguments.options;
  const Project project = FindProject(fs::current_path());
  AddFolders(flags, project, arguments);
  // Result files are often read on a machine where the plugins were never built.
  if (!arguments.loads_plugins || arguments.command == Arguments::Command::kUpdateGoldens) return;

  ChooseCaseSet(flags, project, options);
  if (options.python.interpreter.empty()) options.python.interpreter = project.python;
  for (const std::string& plugin : flags.plugins)
    options.plugins.push_back(PluginSource(plugin, options.python));
  AddCheckedFunction(flags, options);
  if (options.plugins.empty() && !flags.own_kernels) {
    for (const NamedPath& plugin : project.plugins) {
      options.plugins.push_back(PluginSource(plugin.Existing("plugin"), options.python));
      options.plugins.back().label = Shown(plugin.path);
    }
  }
  options.plugins_from_flags = !flags.plugins.empty() || !options.only_source.empty();
  options.other_plugins |= std::ranges::any_of(project.plugins, [&](const NamedPath& plugin) {
    return std::ranges::none_of(options.plugins, [&](const Source& loaded) {
      std::error_code absent;
      return fs::equivalent(plugin.path, loaded.plugin, absent);
    });
  });
  for (const std::string& suite : flags.suites) AddSuite(suite, options);
  if (!options.user_cases.empty()) return;
  for (const NamedPath& suite : project.suites) AddSuite(suite.Existing("suite"), options);
  options.standard_cases = true;
  // Other plugins than the project's may lack the ops that it defines.
  for (UserCase& user : options.user_cases) {
    user.op_required =
        options.plugins.size() == project.plugins.size() && !options.plugins_from_flags;
  }
}

void CheckDevice(std::string& device) {
  std::vector<std::string> devices;
  for (const DeviceKind& kind : DeviceKinds()) devices.push_back(kind.name);
  device = Lower(device);
  if (device.empty() || std::ranges::count(devices, device) > 0) return;
  throw InputError(fmt::format("--device: expected {} or {}, found `{}`{}",
                               fmt::join(devices.begin(), devices.end() - 1, ", "), devices.back(),
                               Printable(device), DidYouMean(device, devices)));
}

void ApplyGpuFlags(const Flags& flags, Options& options) {
  if (flags.cache != "hot" && flags.cache != "cold") {
    throw InputError(
        fmt::format("--cache: expected hot or cold, found `{}`", Printable(flags.cache)));
  }
  options.cold_cache = flags.cache == "cold";
  if (options.performance && KindOf(options.device).is_simulated) {
    throw InputError("--performance: the simulator's times mean nothing; use --accuracy alone");
  }
  if (flags.sanitize) options.sanitizer = GpuKindFor(options.device).sanitizer_command();
}

void Imagine(const std::string& hardware, Options& options) {
  try {
    options.imagined = ImagineHardware(hardware);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--hardware: {}", error.what()));
  }
}

// The start of a command that repeats a test. It has every flag that can change one test's verdict.
std::string StartOfRepro(const Flags& flags, const std::string& program, const Options& options) {
  const bool own_command = options.repro_caller.empty();
  std::string command = own_command ? ShellQuote(program) : "";
  const auto add = [&](bool applies, std::string_view flag, const auto& value) {
    if (applies) command += fmt::format(" {} {}", flag, ShellQuote(fmt::format("{}", value)));
  };
  for (const std::string& plugin : flags.plugins) add(own_command, "--plugin", plugin);
  add(!flags.problem.empty(), "--problem", flags.problem);
  add(!flags.problem.empty(), "--solution", flags.solution);
  add(!flags.problem.empty() && !options.dtype.empty(), "--dtype", options.dtype);
  if (!flags.problem.empty() && options.policy.strict) command += " --strict";
  add(flags.interpreter.has_value() && own_command, "--python", flags.interpreter.value_or(""));
  add(flags.baseline_interpreter.has_value(), "--baseline-python",
      flags.baseline_interpreter.value_or(""));
  if (flags.warm_up_seconds) command += fmt::format(" --warmup-timeout {}", *flags.warm_up_seconds);
  for (const std::string& shape : flags.shapes) add(true, "--shape", shape);
  for (const std::string& suite : flags.suites) add(true, "--suite", suite);
  add(flags.case_set.has_value(), "--case-set", options.case_set);
  add(!flags.goldens.empty(), "--goldens", flags.goldens);
  add(!flags.skiplists.empty(), "--skiplists", flags.skiplists);
  add(options.seed != 0 || (!flags.problem.empty() && options.policy.strict), "--seed",
      options.seed);
  add(options.repeat != 2, "--repeat", options.repeat);
  add(flags.threads.has_value(), "--threads", options.threads);
  add(flags.timeout.has_value(), "--timeout", options.timeout_seconds);
  add(options.memory_limit_bytes > 0, "--memory-limit", options.memory_limit_bytes / 0x1p30);
  add(options.cold_cache, "--cache", flags.cache);
  if (options.graph) command += " --graph";
  if (options.cudnn) command += " --cudnn";
  if (flags.sanitize) command += " --sanitize";
  if (options.huge) command += " --huge";
  if (options.quick) command += " --quick";
  if (options.batch_invariant) command += " --batch-invariant";
  add(options.explore > 0, "--explore", options.explore);
  if (options.check_all) command += " --check-all";
  if (options.policy.no_skip) command += " --no-skip";
  if (options.policy.bitwise) command += " --bitwise";
  if (options.policy.require_goldens) command += " --require-goldens";
  return command;
}

}  // namespace

void ApplyFlags(Flags flags, Arguments& arguments) {
  Options& options = arguments.options;
  ApplyShardFlag(flags, arguments);
  ApplyModelFlags(flags, options);
  if (flags.jobs) options.jobs = InRange("-j", *flags.jobs, 1, 256);
  if (flags.threads) options.threads = InRange("--threads", *flags.threads, 1, 1024);
  if (flags.timeout) options.timeout_seconds = InRange("--timeout", *flags.timeout, 0.01, 1e6);
  options.memory_limit_bytes =
      0x1p30 * InRange("--memory-limit", options.memory_limit_bytes, 0.0, 1e6);
  InRange("--repeat", options.repeat, 2U, 1000000U);
  ApplyCaseFlags(flags, options);
  CheckDevice(options.device);
  ApplyGpuFlags(flags, options);
  ApplySpeedFlags(flags, options);
  options.dtype = CanonicalDType(options.dtype);
  ApplyPythonFlags(flags, options.python);
  for (const std::string& shape : flags.shapes)
    options.user_cases.push_back({"", shape, {}, "--shape " + Printable(shape)});
  if (flags.hardware) Imagine(*flags.hardware, options);
  ApplyProject(flags, arguments);
  options.policy.seed = options.seed;
  options.repro = StartOfRepro(flags, arguments.program, options);
}

}  // namespace assay
