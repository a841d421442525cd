#include "runner/verdict/stored_times.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "runner/base/stats/median.h"
#include "runner/base/text.h"
#include "runner/device/machine_key.h"
#include "runner/plan/baseline.h"
#include "runner/verdict/pairs.h"
#include "runner/verdict/speed_rules.h"

namespace assay {
namespace {

// These are shares of a time. The stored rows of tools/gate-benchmark measure what they give.
constexpr double kLeastDoubt = 0.02;
constexpr double kDriftGain = 2;
// For a run with too few processes to show how they differ.
constexpr int kEnoughProcesses = 4;
constexpr double kUnknownScatter = 0.25;
constexpr double kUnknownDrift = 0.25;

using Doubles = google::protobuf::RepeatedField<double>;

double MedianOf(const Doubles& values) { return Median({values.begin(), values.end()}); }

bool AllPositive(const Doubles& values) {
  return !values.empty() && std::ranges::all_of(values, [](double value) {
    return value > 0 && std::isfinite(value);
  });
}

bool IsTimed(const proto::Timing& timing) {
  return timing.median_ns() > 0 && std::isfinite(timing.median_ns());
}

// How far one run's processes lie below and above their median, as logarithms.
Interval Reach(const proto::Timing& timing) {
  const Doubles& times = timing.process_ns();
  if (!AllPositive(times)) return {kUnknownScatter, kUnknownScatter};
  const double least = times.size() < kEnoughProcesses ? kUnknownScatter : 0;
  const auto [low, high] = std::ranges::minmax(times);
  const double median = MedianOf(times);
  return {std::max(least, std::log(median / low)), std::max(least, std::log(high / median))};
}

// How much slower and how much faster any control has become, as logarithms.
std::optional<Interval> Drift(const proto::Timing& old, const proto::Timing& now) {
  std::optional<Interval> drift;
  for (const proto::Control& before : old.controls()) {
    for (const proto::Control& after : now.controls()) {
      if (before.name() != after.name() || before.code_hash() != after.code_hash() ||
          !AllPositive(before.process_ns()) || !AllPositive(after.process_ns()))
        continue;
      const double change = std::log(MedianOf(after.process_ns()) / MedianOf(before.process_ns()));
      const Interval so_far = drift.value_or(Interval{});
      drift = {std::max(so_far.low, change), std::max(so_far.high, -change)};
    }
  }
  return drift;
}

std::vector<std::string> SpeedKeys(const proto::Results& run) {
  std::vector<std::string> machines;
  for (const proto::Environment& each : run.environments())
    machines.push_back(MachineKey(each, MachineKey::kSpeed).text());
  return machines;
}

using TimeKey = std::array<std::string_view, 3>;

TimeKey KeyOfTime(const proto::Result& result, const std::vector<std::string>& machines) {
  return {result.id(), result.device(), machines.at(result.environment())};
}

std::string HowTimed(const proto::Timing& timing) {
  return fmt::format("{}, a {} cache{}", Count(timing.threads(), "thread"),
                     Printable(timing.cache()), timing.graph() ? " and a graph" : "");
}

void JudgeOne(const proto::Timing& old, double run_drift, double threshold_percent,
              proto::Result& result) {
  const proto::Timing& now = result.timing();
  const double ratio = now.median_ns() / old.median_ns();
  if (HowTimed(old) != HowTimed(now)) {
    return AddNotComparable(fmt::format("{} was timed with {}, and this run with {}",
                                        now.against().label(), HowTimed(old), HowTimed(now)),
                            result);
  }
  const std::optional<Interval> drift = Drift(old, now);
  const Interval felt = drift.value_or(Interval{kUnknownDrift, kUnknownDrift});
  const double below =
      Reach(now).low + Reach(old).high + kDriftGain * std::max(felt.low, run_drift);
  const double above =
      Reach(now).high + Reach(old).low + kDriftGain * std::max(felt.high, run_drift);
  const Interval interval = {ratio * std::exp(-std::max(below, kLeastDoubt)),
                             ratio * std::exp(std::max(above, kLeastDoubt))};
  const std::string evidence =
      drift ? "two runs whose controls moved by " +
                  ChangeText(std::exp(felt.low >= felt.high ? felt.low : -felt.high))
            : "two runs with no control in common";
  const Band band = Band::Threshold(threshold_percent);
  JudgeChange({ratio, interval, Decide(interval, band), true, IsImprovement(interval, band)},
              threshold_percent, evidence, result);
}

void DoubtAllTimes(const proto::Results& old, proto::Results& now, const std::string& why) {
  bool timed = false;
  for (const TestPair& pair : PairTests(old, now)) {
    if (!BothTimed(pair)) continue;
    AddNotComparable(kFromAnotherMachine, *now.mutable_results(pair.index));
    timed = true;
  }
  if (timed) now.add_notes(why);
}

}  // namespace

void JudgeStoredTimes(const proto::Results& old, proto::Results& now, const Policy& policy,
                      double threshold_percent) {
  if (const std::string why = WhyNotComparable(old, now); !why.empty())
    return DoubtAllTimes(old, now, why);
  std::map<TimeKey, const proto::Timing*> before;
  const std::vector<std::string> old_machines = SpeedKeys(old);
  for (const proto::Result& result : old.results()) {
    if (IsTimed(result.timing())) before[KeyOfTime(result, old_machines)] = &result.timing();
  }
  std::vector<std::pair<const proto::Timing*, proto::Result*>> pairs;
  std::vector<double> drifts;
  const std::vector<std::string> machines = SpeedKeys(now);
  for (proto::Result& result : *now.mutable_results()) {
    if (!IsTimed(result.timing())) continue;
    const auto found = before.find(KeyOfTime(result, machines));
    if (found == before.end()) continue;
    pairs.emplace_back(found->second, &result);
    if (const auto drift = Drift(*found->second, result.timing()))
      drifts.push_back(std::max(drift->low, drift->high));
  }
  // A test's own controls may have been steady by luck.
  const double run_drift = drifts.empty() ? 0 : Median(drifts);
  for (const auto& [was, result] : pairs) {
    proto::Timing* is = result->mutable_timing();
    ClearRatio(*is);  // It may be that of --relative-to, whose finding stays.
    proto::Against& against = *is->mutable_against();
    against.set_method(proto::Against::STORED);
    against.set_label(old.label().empty() ? "the old run" : old.label());
    against.set_median_ns(was->median_ns());
    against.set_identical_code(!is->code_hash().empty() && is->code_hash() == was->code_hash());
    const Listing listing =
        policy.Find(result->id(), now.environments(static_cast<int>(result->environment())));
    JudgeOne(*was, run_drift, listing.threshold_percent.value_or(threshold_percent), *result);
    for (size_t i = 0; i < kAspects.size(); ++i) {
      if (kAspects[i].gated || !listing.aspect_percents[i]) continue;
      AddNotComparable(fmt::format("an entry limits {}, which takes the old build as --baseline",
                                   kAspects[i].phrase),
                       *result);
    }
  }
}

}  // namespace assay
