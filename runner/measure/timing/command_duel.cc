#include "runner/measure/timing/command_duel.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <optional>
#include <random>

#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/stats/median.h"
#include "runner/base/text.h"
#include "runner/device/cpu/cpu_identity.h"
#include "runner/measure/timing/budget.h"
#include "runner/measure/timing/metric.h"
#include "runner/measure/timing/shell_run.h"
#include "runner/measure/timing/times.h"
#include "runner/measure/timing/verdicts.h"
#include "runner/results/result_reader.h"

namespace assay {
namespace {

constexpr double kLeastExtraCommandSeconds = 30;
constexpr size_t kKeptOutput = 4000;

struct CommandSide {
  const char* name;
  std::string command;
  proto::TimeFacts times = {};
  std::vector<double> values = {};
};

struct CommandFailed {
  const CommandSide* side;
  ShellRun run;
};

class CommandDuel {
 public:
  CommandDuel(const Commands& commands, const Options& options)
      : commands_(commands),
        options_(options),
        old_{"old", commands.old_command},
        new_{"new", commands.new_command} {
    if (!commands.metric.empty()) metric_.emplace(commands.metric);
  }

  void Measure(proto::Result& now, proto::Result& old) {
    try {
      TakePairs();
    } catch (const CommandFailed& failed) {
      const std::string& printed = failed.run.output;
      const std::string output =
          Printable(printed.substr(printed.size() - std::min(printed.size(), kKeptOutput)));
      const std::string message =
          fmt::format("the {} command {}", failed.side->name, failed.run.failure);
      if (failed.side == &old_ || failed.run.cause == proto::NONE) {
        throw InputError(message +
                         (output.empty() ? "" : "\nIt printed:\n" + std::string(Trim(output))));
      }
      now.set_verdict(proto::FAIL);
      now.set_cause(failed.run.cause);
      now.set_message(message);
      now.set_output(output);
      return;
    }
    RecordSamples(old_.times, *old.mutable_timing());
    proto::Timing& timing = *now.mutable_timing();
    RecordSamples(new_.times, timing);
    timing.mutable_against()->set_method(proto::Against::PAIRED);
    timing.mutable_against()->set_label("the old command");
    timing.mutable_against()->set_median_ns(old.timing().median_ns());
    JudgePairs(ratios_, options_.speed.threshold_percent, bounds_, timing);
    now.set_verdict(timing.verdict());
    now.set_cause(timing.cause());
    now.set_message(timing.message());
    if (!metric_) return;
    now.add_notes(fmt::format(
        "the ratio is of the printed number, where {} is better: {:g} before, {:g} now",
        commands_.higher_is_better ? "more" : "less", Median(old_.values), Median(new_.values)));
  }

 private:
  void TakePairs() {
    Budget budget(options_.speed.budget_seconds, kLeastExtraCommandSeconds);
    // A first run of each fills the caches, and does not count.
    const double slower_ns = std::max({Run(old_).wall_ns, Run(new_).wall_ns});
    const int rounds = static_cast<int>(std::clamp(100e6 / slower_ns, 1.0, 5.0));
    std::mt19937_64 chance(std::random_device{}());
    const Band band = Band::Threshold(options_.speed.threshold_percent);
    for (Need need = Need::kFirst; budget.Allows(need);
         need = NeedToSettle(ratios_, band, bounds_)) {
      std::vector<double> logs;
      for (int round = 0; round < rounds; ++round) {
        std::array order = {&old_, &new_};
        std::ranges::shuffle(order, chance);
        for (CommandSide* side : order) Observe(*side);
        logs.push_back(std::log(new_.values.back() / old_.values.back()) *
                       (commands_.higher_is_better ? -1 : 1));
      }
      ratios_.push_back(std::exp(Median(logs)));
      budget.Served(need);
    }
  }

  ShellRun Run(const CommandSide& side) const {
    ShellRun run = RunInShell(side.command, options_.timeout_seconds, options_.stop);
    if (run.cause != proto::NONE) throw CommandFailed{&side, std::move(run)};
    ValueOf(side, run);
    return run;
  }

  double ValueOf(const CommandSide& side, const ShellRun& run) const {
    try {
      return metric_ ? metric_->In(run.output) : run.wall_ns;
    } catch (const InputError& error) {
      throw CommandFailed{&side, {run.wall_ns, run.output, proto::NONE, error.what()}};
    }
  }

  void Observe(CommandSide& side) const {
    const ShellRun run = Run(side);
    side.values.push_back(ValueOf(side, run));
    side.times.add_device_ns(run.wall_ns);
    side.times.add_wall_ns(run.wall_ns);
    side.times.mutable_batch()->set_calls(1);
  }

  const Commands& commands_;
  const Options& options_;
  CommandSide old_;
  CommandSide new_;
  std::optional<Metric> metric_;
  Bounds bounds_{1};
  std::vector<double> ratios_;
};

proto::Result& StartResults(const std::string& command, proto::Results& results) {
  results.set_schema_version(kResultsVersion);
  results.set_assay_version(Version());
  results.set_planned(1);
  results.set_started(NowText());
  *results.add_environments() = IdentifyCpu();
  proto::Result& result = *results.add_results();
  result.set_id("command");
  result.set_op("command");
  result.set_device("cpu");
  result.set_config(Printable(command));
  result.set_from_user(true);
  result.set_verdict(proto::PASS);
  return result;
}

}  // namespace

proto::Results DuelCommands(const Commands& commands, const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  proto::Results results;
  proto::Result& now = StartResults(commands.new_command, results);
  proto::Result& old = StartResults(commands.old_command, *results.mutable_baseline());
  results.mutable_baseline()->set_label("the old command");
  CommandDuel(commands, options).Measure(now, old);
  now.set_fails_run(now.verdict() == proto::INCONCLUSIVE ? options.policy.fail_inconclusive
                                                         : now.verdict() != proto::PASS);
  results.set_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return results;
}

}  // namespace assay
