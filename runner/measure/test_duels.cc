#include "runner/measure/test_duels.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/stats/median.h"
#include "runner/measure/record.h"
#include "runner/measure/timing/verdicts.h"

namespace assay {
namespace {

// Enough for an interval, and for a later run to see how processes differ.
Need NeedForFigures(size_t observations, const Rival& rival, const Bounds& bounds) {
  if (observations == 0) return Need::kFirst;
  if (observations >= bounds.test.least()) return Need::kNothing;
  return rival.needs_figures || (rival.asked && rival.duel.other.able()) ? Need::kLeast
                                                                         : Need::kWish;
}

Need NeedOf(const Rival& rival, const std::optional<Listing::Gate>& most_ms, const Bounds& bounds) {
  const Duel& duel = rival.duel;
  const size_t count = duel.mine.process_ns.size();
  if (count >= MedianBounds::kMostObservations) return Need::kNothing;
  Need need = NeedForFigures(count, rival, bounds);
  if (duel.other.able()) {
    const auto settle = [&](Band band) {
      need = std::max(need, NeedToSettle(duel.ratios, band, bounds));
    };
    if (rival.threshold_percent) settle(Band::Threshold(*rival.threshold_percent));
    for (const Listing::Gate& gate : rival.min_speedups) settle(SpeedupBand(gate.value));
  }
  if (!most_ms) return need;
  if (count < bounds.run.least()) return std::max(need, Need::kLeast);
  const Reading reading =
      ReadAgainstLimit(duel.mine.process_ns, duel.mine.fastest_ns, 1e6 * most_ms->value, bounds);
  return reading.settled ? need : std::max(need, Need::kMore);
}

void AddControl(const std::string& name, const std::string& hash, const std::vector<double>& times,
                proto::Timing& timing) {
  if (times.empty()) return;
  proto::Control& control = *timing.add_controls();
  control.set_name(name);
  control.set_code_hash(hash);
  control.mutable_process_ns()->Assign(times.begin(), times.end());
}

void RecordSide(const Job& job, const Side& side, uint32_t threads, LoadedFiles& files,
                proto::Result& result) {
  proto::Timing& timing = *result.mutable_timing();
  RecordTimes(job, side.facts, static_cast<int>(threads), timing);
  timing.mutable_process_ns()->Assign(side.process_ns.begin(), side.process_ns.end());
  timing.set_code_hash(files.HashOfAll(side.files));
  AddControl("memory", "", side.control_ns, timing);
  result.set_config(side.run.config());
  for (const std::string& note : side.facts.notes()) result.add_notes(note);
  side.contender->AddDetails(result);
}

void RecordAbsence(const Rival& rival, proto::Result& result) {
  const std::optional<proto::Accuracy>& failure = rival.duel.other.failure;
  const std::string why = fmt::format(
      "not compared with {}: {}", rival.name,
      failure ? "when timed, it " +
                    std::string(failure->measured_verdict() == proto::SKIP ? "declined: "
                                                                           : "failed: ") +
                    failure->message()
              : rival.absent);
  if (rival.gated()) {
    KeepGraver({proto::INCONCLUSIVE, proto::NOT_COMPARABLE, why}, *result.mutable_timing());
  } else if (rival.asked) {
    result.add_notes(why);
  }
}

void RecordAgainst(const Rival& rival, const Bounds& bounds, LoadedFiles& files,
                   proto::Timing& timing) {
  const Duel& duel = rival.duel;
  proto::Against& against = *timing.mutable_against();
  against.set_method(rival.kind == Rival::kBaseline ? proto::Against::PAIRED
                                                    : proto::Against::RELATIVE);
  against.set_label(rival.name);
  against.set_median_ns(
      Median({duel.other.facts.device_ns().begin(), duel.other.facts.device_ns().end()}));
  against.set_identical_code(rival.kind == Rival::kBaseline &&
                             files.HashOfAll(duel.other.files) == timing.code_hash());
  if (rival.threshold_percent)
    return JudgePairs(duel.ratios, *rival.threshold_percent, bounds, timing);
  against.mutable_pair_ratios()->Assign(duel.ratios.begin(), duel.ratios.end());
  timing.set_ratio(Median(duel.ratios));
  if (const auto interval = bounds.test.Of(duel.ratios)) {
    timing.set_ratio_low(interval->low);
    timing.set_ratio_high(interval->high);
  }
}

void RecordSpeedup(const Rival& rival, const Bounds& bounds, proto::Timing& timing) {
  const std::vector<double>& ratios = rival.duel.ratios;
  for (const Listing::Gate& gate : rival.min_speedups) {
    KeepGraver(JudgeSpeedup(Read(ratios, SpeedupBand(gate.value), bounds), gate.value, rival.name,
                            gate.entry),
               timing);
  }
  if (timing.has_speedup()) return;
  timing.set_speedup_over(rival.name);
  timing.set_speedup(1 / Median(ratios));
  if (const auto interval = bounds.test.Of(ratios)) {
    timing.set_speedup_low(1 / interval->high);
    timing.set_speedup_high(1 / interval->low);
  }
}

}  // namespace

size_t TestDuels::CountGates() const {
  size_t gates = most_ms ? 1 : 0;
  for (const Rival& rival : rivals)
    gates += rival.min_speedups.size() + (rival.threshold_percent ? 1 : 0);
  return gates;
}

void TestDuels::SetNeeds(const Bounds& bounds) {
  for (Rival& rival : rivals) {
    rival.duel.need = [this, &rival, &bounds](const Duel& /*duel*/) {
      const bool first = &rival == &rivals.front();
      if (Failed() != nullptr || (!first && !rival.duel.other.able())) return Need::kNothing;
      return NeedOf(rival, first ? most_ms : std::nullopt, bounds);
    };
  }
}

const Side* TestDuels::Failed() const {
  for (const Rival& rival : rivals) {
    if (rival.duel.mine.failure) return &rival.duel.mine;
  }
  return nullptr;
}

void TestDuels::Record(const Bounds& bounds, uint32_t threads, LoadedFiles& files) const {
  const Side& mine = rivals.front().duel.mine;
  RecordSide(*job, mine, threads, files, *result);
  proto::Timing& timing = *result->mutable_timing();
  for (const Rival& rival : rivals) {
    const Side& other = rival.duel.other;
    if (rival.kind == Rival::kNobody) continue;
    if (!other.able() || rival.duel.ratios.empty()) {
      RecordAbsence(rival, *result);
      continue;
    }
    if (rival.kind == Rival::kBaseline) RecordSide(*job, other, threads, files, *old_result);
    if (rival.kind == Rival::kKernel) RecordSpeedup(rival, bounds, timing);
    if (rival.plain)
      AddControl(rival.name, files.HashOf(other.contender->seat().source->plugin), other.process_ns,
                 timing);
    if (!rival.asked || timing.has_against()) continue;
    RecordAgainst(rival, bounds, files, timing);
    other.contender->AddDetailsAsRival(*result);
  }
  if (!most_ms) return;
  const double most_ns = 1e6 * most_ms->value;
  KeepGraver(JudgeLimit(ReadAgainstLimit(mine.process_ns, mine.fastest_ns, most_ns, bounds),
                        most_ns, most_ms->entry),
             timing);
}

}  // namespace assay
