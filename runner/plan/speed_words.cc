#include "runner/plan/speed_words.h"

#include <fmt/core.h>

#include "runner/base/text.h"

namespace assay {

std::string SpeedWords(const Options& options) {
  const SpeedOptions& speed = options.speed;
  std::string words;
  for (const std::string& old : speed.baselines) words += " --baseline " + ShellQuote(old);
  if (speed.threshold_given) words += fmt::format(" --threshold {}", speed.threshold_percent);
  if (!speed.relative_to.empty()) words += " --relative-to " + ShellQuote(speed.relative_to);
  if (speed.min_speedup > 0) words += fmt::format(" --min-speedup {}", speed.min_speedup);
  if (speed.budget_seconds > 0) words += fmt::format(" --time-budget {}", speed.budget_seconds);
  if (options.policy.fail_inconclusive) words += " --fail-inconclusive";
  if (speed.fail_on_counters) words += " --fail-on-counters";
  return words;
}

}  // namespace assay
