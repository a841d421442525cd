#include "runner/measure/command_subject.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/stats/median.h"
#include "runner/base/stopwatch.h"
#include "runner/base/text.h"
#include "runner/device/cpu/cpu_identity.h"
#include "runner/measure/metric.h"
#include "runner/measure/shell_run.h"
#include "runner/measure/timing/sampling.h"
#include "runner/plan/repro.h"

namespace assay {
namespace {

// A command is slower to sample than a kernel, so an undecided one gets longer.
constexpr double kLeastExtraCommandSeconds = 30;
// A pair's rounds fill about this much time for each side, but there are one to five of them.
constexpr double kPairNanoseconds = 100e6;
constexpr size_t kKeptOutputBytes = 4000;

// It needs no worker: each turn starts a shell. The gate compares `device_ns`, which here is the
// cost of a run: its wall time, or the metric, inverted if more of it is better.
class CommandSubject : public Subject {
 public:
  // Borrows its arguments. Both sides share one `metric`, which is null for wall time.
  CommandSubject(bool is_old, const Commands& commands, Metric* metric, const Options& options)
      : is_old_(is_old), commands_(commands), metric_(metric), options_(options) {}

  // A first run fills the caches, and does not count.
  void WarmUp() {
    first_ = Run();
    values_.clear();
  }

  double MedianValue() const { return Median(values_); }

  WorkerKey key() const override { return {}; }

  proto::TimeFacts Prepare(TimedWorker& /*worker*/,
                           const proto::TimeRequest& /*settings*/) override {
    return first_;
  }

  Rounds PlanRounds(const std::vector<const proto::TimeFacts*>& ready,
                    size_t /*pairs_so_far*/) const override {
    double slower_ns = 0;
    for (const proto::TimeFacts* facts : ready) slower_ns = std::max(slower_ns, facts->wall_ns(0));
    const int rounds = static_cast<int>(std::clamp(kPairNanoseconds / slower_ns, 1.0, 5.0));
    return {{}, rounds, rounds};
  }

  proto::TimeFacts TakeTurn(TimedWorker& /*worker*/, const proto::TurnRequest& /*turn*/) override {
    return Run();
  }

  Verified Verify(TimedWorker& /*worker*/, const proto::VerifyRequest& /*wishes*/) override {
    return {};
  }

 private:
  proto::TimeFacts Run() {
    const ShellRun run = RunInShell(is_old_ ? commands_.old_command : commands_.new_command,
                                    options_.timeout_seconds, options_.stop);
    if (run.cause != proto::NONE) Fail(run, run.failure);
    try {
      values_.push_back(metric_ != nullptr ? metric_->In(run.output) : run.wall_ns);
    } catch (const InputError& error) {
      Fail(run, error.what());
    }
    proto::TimeFacts facts;
    facts.add_device_ns(commands_.higher_is_better ? 1 / values_.back() : values_.back());
    facts.add_wall_ns(run.wall_ns);
    facts.mutable_batch()->set_calls(1);
    return facts;
  }

  // Only a failure of the new command is a result. Anything else is bad input.
  [[noreturn]] void Fail(const ShellRun& run, const std::string& how) const {
    const std::string output = Printable(
        run.output.substr(run.output.size() - std::min(run.output.size(), kKeptOutputBytes)));
    const std::string message = fmt::format("the {} command {}", is_old_ ? "old" : "new", how);
    if (!is_old_ && run.cause != proto::NONE) EndCheck(run.cause, message, output);
    throw InputError(message +
                     (output.empty() ? "" : "\nIt printed:\n" + std::string(Trim(output))));
  }

  bool is_old_;
  const Commands& commands_;
  Metric* metric_;
  const Options& options_;
  proto::TimeFacts first_;
  std::vector<double> values_;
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
  return result;
}

// A result shows wall times, whatever was compared.
void RecordWallTimes(proto::TimeFacts facts, proto::Timing& timing) {
  *facts.mutable_device_ns() = facts.wall_ns();
  RecordSamples(facts, timing);
}

}  // namespace

MeasuredCommands MeasureCommands(const Commands& commands, const Options& options) {
  constexpr const char* kLabel = "the old command";
  const Stopwatch watch;
  MeasuredCommands measured;
  proto::Result& now = StartResults(commands.new_command, measured.results);
  proto::Result& old = StartResults(commands.old_command, *measured.results.mutable_baseline());
  measured.results.mutable_baseline()->set_label(kLabel);
  now.set_repro(
      ReproCommand(options, {.mode = Repro::kCommands, .new_command = commands.new_command}));

  const auto metric = commands.metric.empty()
                          ? nullptr
                          : std::make_unique<Metric>(commands.metric, commands.higher_is_better);
  const auto old_subject = std::make_shared<CommandSubject>(true, commands, metric.get(), options);
  const auto new_subject = std::make_shared<CommandSubject>(false, commands, metric.get(), options);
  const double threshold = options.speed.threshold_percent;
  TimeComparison comparison;
  comparison.mine.subject = new_subject;
  comparison.other.subject = old_subject;
  comparison.need = [&](const TimeComparison& self) {
    return NeedToSettle(self.ratios, Band::Threshold(threshold), measured.bounds);
  };
  try {
    old_subject->WarmUp();
    new_subject->WarmUp();
    TimingContext context(options);
    Progress silent;
    SampleAll({&comparison}, context, {options.speed.budget_seconds, kLeastExtraCommandSeconds},
              silent, [](const TimeComparison& /*finished*/) {});
  } catch (const CheckEnded& ended) {
    comparison.mine.failure = Faulted(ended.fault);
  }
  measured.results.set_seconds(watch.Seconds());

  if (const std::optional<CheckResult>& failure = comparison.mine.failure) {
    measured.failure.set_cause(failure->cause());
    measured.failure.set_message(failure->accuracy.message());
    now.set_output(failure->output);
    return measured;
  }
  RecordWallTimes(comparison.other.facts, *old.mutable_timing());
  RecordWallTimes(comparison.mine.facts, *now.mutable_timing());
  proto::Against& against = *now.mutable_timing()->mutable_against();
  against.set_method(proto::Against::PAIRED);
  against.set_label(kLabel);
  against.set_median_ns(old.timing().median_ns());
  against.mutable_pair_ratios()->Assign(comparison.ratios.begin(), comparison.ratios.end());
  measured.speed.comparands = {{true, kLabel, threshold, {}, comparison.ratios}};
  if (!commands.metric.empty()) {
    now.add_notes(
        fmt::format("the ratio is of the printed number, where {} is better: {:g} before, {:g} now",
                    commands.higher_is_better ? "more" : "less", old_subject->MedianValue(),
                    new_subject->MedianValue()));
  }
  return measured;
}

}  // namespace assay
