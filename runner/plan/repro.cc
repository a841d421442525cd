#include "runner/plan/repro.h"

#include <fmt/core.h>

#include "runner/base/text.h"
#include "runner/device/device_kind.h"

namespace assay {
namespace {

// `other_kernels` keeps the gates that do not involve the baseline.
std::string SpeedFlagWords(const Options& options, bool other_kernels) {
  const SpeedOptions& speed = options.speed;
  std::string words;
  for (const std::string& old : speed.baselines) words += " --baseline " + ShellQuote(old);
  if (speed.threshold_given) words += fmt::format(" --threshold {}", speed.threshold_percent);
  if (other_kernels && !speed.relative_to.empty())
    words += " --relative-to " + ShellQuote(speed.relative_to);
  if (other_kernels && speed.min_speedup > 0)
    words += fmt::format(" --min-speedup {}", speed.min_speedup);
  if (speed.budget_seconds > 0) words += fmt::format(" --time-budget {}", speed.budget_seconds);
  if (options.policy.fail_inconclusive) words += " --fail-inconclusive";
  if (options.policy.strict) words += " --strict";
  if (speed.fail_on_counters) words += " --fail-on-counters";
  return words;
}

}  // namespace

std::string ReproCommand(const Options& options, const Repro& repro) {
  if (options.repro.empty() && options.repro_caller.empty()) return "";
  std::string command = options.repro + repro.flags;
  if (repro.mode == Repro::kCommands)
    return command + SpeedFlagWords(options, true) + " -- " + ShellQuote(repro.new_command);

  command += repro.mode == Repro::kPerformance ? " --performance" + SpeedFlagWords(options, true)
                                               : " --accuracy";
  const Implementation& last = *repro.tests.back()->implementation;
  command += last.flags;
  if (!KindOf(last.device).is_cpu || !options.device.empty())
    command += " --device " + ShellQuote(last.device);
  if (last.traits.uses_cudnn()) command += " " + GpuKindFor(last.device).library_flag;
  if (repro.tests.size() > 1) command += " -j 1";
  // In python/assay/_check, front.py reads this variable, and layers.py names the op OP.layer.
  std::string setting;
  if (repro.layer.empty()) {
    for (const Test* test : repro.tests) command += " -k " + ShellQuote(test->id);
  } else {
    setting = "ASSAY_LAYER=" + ShellQuote(last.op + ":" + repro.layer) + " ";
    if (options.repro_caller.empty()) command += " -k " + ShellQuote(last.op + ".layer/*");
  }
  if (repro.mode == Repro::kAgainstBaseline) command += SpeedFlagWords(options, false);
  if (options.repro_caller.empty()) return setting + command;
  return fmt::format("{}ASSAY_FLAGS={} {}", setting, ShellQuote(std::string(Trim(command))),
                     options.repro_caller);
}

}  // namespace assay
