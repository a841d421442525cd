#include "runner/cli/flags.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/dtype.h"
#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/cli/project_flags.h"
#include "runner/device/hardware.h"
#include "runner/plan/catalogue.h"
#include "runner/plan/cuda_rules.h"

namespace assay {
namespace {

void CheckDevice(std::string& device) {
  const std::vector<std::string> devices = {"cpu", "cuda", "cuda-sim"};
  device = Lower(device);
  if (device.empty() || std::ranges::count(devices, device) > 0) return;
  throw InputError(fmt::format("--device: expected cpu, cuda or cuda-sim, found `{}`{}",
                               Printable(device), DidYouMean(device, devices)));
}

void ApplyGpuFlags(const Flags& flags, Options& options) {
  if (flags.cache != "hot" && flags.cache != "cold") {
    throw InputError(
        fmt::format("--cache: expected hot or cold, found `{}`", Printable(flags.cache)));
  }
  options.cold_cache = flags.cache == "cold";
  if (options.performance && options.device == "cuda-sim") {
    throw InputError("--performance: the simulator's times mean nothing; use --accuracy alone");
  }
  if (flags.sanitize) options.sanitizer = SanitizerCommand();
}

void Imagine(const std::string& hardware, Options& options) {
  try {
    options.imagined = ImagineHardware(hardware);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--hardware: {}", error.what()));
  }
}

// Everything that can change one test's verdict.
std::string ReproCommand(const Flags& flags, const std::string& program, const Options& options) {
  std::string command = ShellQuote(program);
  const auto add = [&](bool applies, std::string_view flag, const auto& value) {
    if (applies) command += fmt::format(" {} {}", flag, ShellQuote(fmt::format("{}", value)));
  };
  for (const std::string& plugin : flags.plugins) add(true, "--plugin", plugin);
  command += flags.python.Words();
  for (const std::string& shape : flags.shapes) add(true, "--shape", shape);
  for (const std::string& suite : flags.suites) add(true, "--suite", suite);
  add(flags.case_set.has_value(), "--case-set", options.case_set);
  add(!flags.goldens.empty(), "--goldens", flags.goldens);
  add(!flags.skiplists.empty(), "--skiplists", flags.skiplists);
  add(options.seed != 0, "--seed", options.seed);
  add(options.repeat != 2, "--repeat", options.repeat);
  add(flags.threads.has_value(), "--threads", options.threads);
  add(flags.timeout.has_value(), "--timeout", options.timeout_seconds);
  add(options.memory_limit_bytes > 0, "--memory-limit", options.memory_limit_bytes / 0x1p30);
  add(options.cold_cache, "--cache", flags.cache);
  if (options.graph) command += " --graph";
  if (options.cudnn) command += " --cudnn";
  if (flags.sanitize) command += " --sanitize";
  if (options.huge) command += " --huge";
  if (options.check_all) command += " --check-all";
  if (options.policy.no_skip) command += " --no-skip";
  if (options.policy.bitwise) command += " --bitwise";
  if (options.policy.require_goldens) command += " --require-goldens";
  return command;
}

}  // namespace

void ApplyFlags(const Flags& flags, const std::string& program, Options& options) {
  if (flags.jobs) options.jobs = InRange("-j", *flags.jobs, 1, 256);
  if (flags.threads) options.threads = InRange("--threads", *flags.threads, 1, 1024);
  if (flags.timeout) options.timeout_seconds = InRange("--timeout", *flags.timeout, 0.01, 1e6);
  options.memory_limit_bytes =
      0x1p30 * InRange("--memory-limit", options.memory_limit_bytes, 0.0, 1e6);
  InRange("--repeat", options.repeat, 2U, 1000000U);
  CheckDevice(options.device);
  ApplyGpuFlags(flags, options);
  flags.speed.Apply(options);
  options.dtype = CanonicalDType(options.dtype);
  flags.python.Apply(options.python);
  for (const std::string& shape : flags.shapes)
    options.user_cases.push_back({"", shape, {}, "--shape " + Printable(shape)});
  if (flags.hardware) Imagine(*flags.hardware, options);
  options.policy.seed = options.seed;
  ApplyProject(flags, options);
  options.repro = ReproCommand(flags, program, options);
}

}  // namespace assay
