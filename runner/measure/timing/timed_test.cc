#include "runner/measure/timing/timed_test.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/stats/median.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/measure/timing/aspect_gates.h"
#include "runner/plan/repro.h"

namespace assay {
namespace {

// Transforms and sparsity need fewer operations than the op counts, by at most this factor.
constexpr double kMostSaving = 8;
// With fewer, the rule for stored times cannot tell how much processes differ.
constexpr size_t kLeastStoredProcesses = 4;
constexpr size_t kLeastClearPairs = 4;

// The bands that a comparand's ratios are decided against.
std::vector<Band> BandsOf(const Comparand& comparand) {
  std::vector<Band> bands;
  if (comparand.threshold_percent) bands.push_back(Band::Threshold(*comparand.threshold_percent));
  for (const SpeedGate& gate : comparand.min_speedups) bands.push_back(SpeedupBand(gate.value));
  return bands;
}

Reading ReadLimit(const Sides& sides, const SpeedGate& limit, const Bounds& bounds) {
  return ReadAgainstLimit(sides.mine.process_ns, sides.mine.fastest_ns, limit.value,
                          bounds.ForStart(sides.slow_start));
}

bool TypicalIsTooSlow(const Pairing& pairing, const Bounds& bounds) {
  const Sides& sides = pairing.comparison;
  return std::ranges::any_of(BandsOf(pairing.comparand), [&](Band band) {
    return Read(sides.ratios, band, bounds.ForStart(sides.slow_start)).decision == Decision::kAlarm;
  });
}

// The comparison has had a pair. An aspect that the first pair could not measure needs nothing.
ByAspect<Need> NeedsOfAspects(const Pairing& pairing, const Bounds& bounds) {
  const Sides& sides = pairing.comparison;
  ByAspect<Need> needs = {};
  for (const AspectGate& gate : AspectGatesOf(pairing.comparand)) {
    const std::vector<double> ratios = RatiosOf(gate.aspect, sides.aspects[gate.aspect]);
    if (ratios.empty() || !NeedsDecision(gate, ratios, Median(sides.ratios))) continue;
    if (kAspects[gate.aspect].gated && TypicalIsTooSlow(pairing, bounds)) continue;
    Need need = NeedToSettle(ratios, gate.band, bounds.ForStart(sides.slow_start).ForAspects());
    // Stretches take long, and a budget should not end them just short of a clear finding.
    if (need == Need::kLeast && ratios.size() >= kLeastClearPairs &&
        std::ranges::min(ratios) > gate.band.pass_below)
      need = Need::kGross;
    needs[gate.aspect] = std::max(needs[gate.aspect], need);
  }
  return needs;
}

// Whether memory grows more than the baseline's, and has too few samples yet to be reported.
bool LooksLikeNewLeak(const Pairing& pairing, const Bounds& bounds) {
  const Sides& sides = pairing.comparison;
  const std::vector<double> ratios =
      RatiosOf(Aspect::kPeakMemory, sides.aspects[Aspect::kPeakMemory]);
  return pairing.comparand.is_baseline && !ratios.empty() &&
         ratios.size() < bounds.ForStart(sides.slow_start).test.least() &&
         Median(ratios) > 1 + kAspects[Aspect::kPeakMemory].least_growth;
}

Extras ExtrasOf(const Pairing& pairing, const Bounds& bounds, double stretch_seconds) {
  const Sides& sides = pairing.comparison;
  ByAspect<Need> needs = {};
  if (sides.mine.process_ns.empty()) {
    needs[Aspect::kSpinning] = Need::kFirst;
    for (const AspectGate& gate : AspectGatesOf(pairing.comparand)) {
      if (sides.other.able()) needs[gate.aspect] = Need::kFirst;
    }
  } else if (sides.other.able()) {
    needs = NeedsOfAspects(pairing, bounds);
  }
  const auto wanted = [&](Aspect::Index aspect) { return needs[aspect] != Need::kNothing; };
  const bool stretch = wanted(Aspect::kMean) || wanted(Aspect::kLate) ||
                       (sides.memory_grows && sides.other.able() &&
                        (wanted(Aspect::kPeakMemory) || LooksLikeNewLeak(pairing, bounds)));
  return {.stretch_seconds = stretch ? stretch_seconds : 0,
          .new_addresses = wanted(Aspect::kNewAddresses),
          .spinning = wanted(Aspect::kSpinning)};
}

Need NeedOf(const Pairing& pairing, const std::optional<SpeedGate>& limit, const Bounds& of_run,
            bool for_stored) {
  const TimeComparison& comparison = pairing.comparison;
  const Bounds bounds = of_run.ForStart(comparison.slow_start);
  const size_t count = comparison.mine.process_ns.size();
  if (count == 0) return Need::kFirst;
  if (count >= MedianBounds::kMostObservations) return Need::kNothing;
  // Even without a gate it wants enough for an interval, and for a later run to see how processes
  // differ.
  Need need = Need::kNothing;
  if (count < std::max<size_t>(bounds.test.least(), for_stored ? kLeastStoredProcesses : 0))
    need = for_stored || (pairing.asked && comparison.other.able()) ? Need::kLeast : Need::kWish;
  if (comparison.other.able()) {
    for (const Band band : BandsOf(pairing.comparand))
      need = std::max(need, NeedToSettle(comparison.ratios, band, bounds));
    need = std::max(need, std::ranges::max(NeedsOfAspects(pairing, of_run)));
  }
  if (!limit) return need;
  if (ReadLimit(comparison, *limit, of_run).settled) return need;
  if (LooksGross(comparison.mine.process_ns, limit->value, bounds)) return Need::kGross;
  return std::max(need, count < bounds.run.least() ? Need::kLeast : Need::kMore);
}

const CheckResult* FailureOf(const TimedTest& timed) {
  for (const Pairing& pairing : timed.pairings) {
    if (pairing.comparison.mine.failure) return &*pairing.comparison.mine.failure;
  }
  return nullptr;
}

bool WasCompared(const Pairing& pairing) {
  return pairing.comparison.other.able() && !pairing.comparison.ratios.empty();
}

void RecordFailure(const TimedTest& timed, CheckResult check, const TimingContext& context) {
  proto::Result& result = timed.measured->result;
  const std::string message =
      (KindOf(result.device()).is_cpu ? "when timed on " + Count(context.threads, "thread") + ": "
                                      : "when timed: ") +
      check.accuracy.message();
  if (check.failed()) {
    check.accuracy.set_message(message);
    RecordCheck(std::move(check), result);
    result.set_repro(ReproCommand(context.options, {Repro::kPerformance, {timed.test}}));
  } else if (timed.CountGates() == 0) {
    result.add_notes("not timed; " + message);
  } else {
    SpeedFacts& speed = timed.measured->speed.emplace();
    speed.why_untimed = "not timed; " + message;
    speed.time_limit_ns = timed.time_limit_ns;
    for (const Pairing& pairing : timed.pairings) speed.comparands.push_back(pairing.comparand);
  }
}

void AddControl(const std::string& name, const std::string& hash, const std::vector<double>& times,
                proto::Timing& timing) {
  if (times.empty()) return;
  proto::Control& control = *timing.add_controls();
  control.set_name(name);
  control.set_code_hash(hash);
  control.mutable_process_ns()->Assign(times.begin(), times.end());
}

void RecordSide(const Job& job, const TestSubject& subject, const Side& side,
                TimingContext& context, proto::Result& result) {
  proto::Timing& timing = *result.mutable_timing();
  RecordSamples(side.facts, timing);
  timing.set_flops(job.instance->flops());
  timing.set_threads(context.threads);
  timing.mutable_process_ns()->Assign(side.process_ns.begin(), side.process_ns.end());
  timing.set_code_hash(context.files.HashOfAll(side.files));
  AddControl("memory", "", side.control_ns, timing);
  for (const auto& [aspect, set] : {std::pair{Aspect::kPrepare, &proto::Timing::set_prepare_ns},
                                    {Aspect::kFirstCall, &proto::Timing::set_first_call_ns},
                                    {Aspect::kPeakMemory, &proto::Timing::set_peak_memory_bytes},
                                    {Aspect::kSpinning, &proto::Timing::set_spinning_threads}}) {
    if (!side.aspects[aspect].empty()) (timing.*set)(Median(side.aspects[aspect]));
  }
  result.set_config(side.run.config());
  for (const std::string& note : side.facts.notes()) result.add_notes(note);
  subject.AddDetails(side.run, result);
}

std::string WhyAbsent(const Pairing& pairing) {
  const std::optional<CheckResult>& failure = pairing.comparison.other.failure;
  return fmt::format(
      "not compared with {}: {}", pairing.comparand.name,
      failure ? fmt::format("when timed, it {}: {}", failure->failed() ? "failed" : "declined",
                            failure->accuracy.message())
              : pairing.comparand.why_absent);
}

void RecordSpeedup(const Pairing& pairing, const Bounds& bounds, proto::Timing& timing) {
  const std::vector<double>& ratios = pairing.comparison.ratios;
  timing.set_speedup_over(pairing.comparand.name);
  timing.set_speedup(1 / Median(ratios));
  if (const auto interval = bounds.ForStart(pairing.comparison.slow_start).test.Of(ratios)) {
    timing.set_speedup_low(1 / interval->high);
    timing.set_speedup_high(1 / interval->low);
  }
}

// The comparand that the result's ratio is against: the one with a threshold, or else the first
// that was asked for. It may be null.
const Pairing* MainPairing(const std::deque<Pairing>& pairings) {
  const Pairing* main = nullptr;
  for (const Pairing& pairing : pairings) {
    if (!pairing.asked || !WasCompared(pairing)) continue;
    if (main == nullptr || pairing.comparand.threshold_percent) main = &pairing;
  }
  return main;
}

void RecordAgainst(const Pairing& pairing, const Bounds& bounds, LoadedFiles& files,
                   proto::Timing& timing) {
  const Side& other = pairing.comparison.other;
  const std::vector<double>& ratios = pairing.comparison.ratios;
  const bool is_baseline = pairing.comparand.is_baseline;
  proto::Against& against = *timing.mutable_against();
  against.set_method(is_baseline ? proto::Against::PAIRED : proto::Against::RELATIVE);
  against.set_label(pairing.comparand.name);
  against.set_median_ns(Median({other.facts.device_ns().begin(), other.facts.device_ns().end()}));
  against.set_identical_code(is_baseline && files.HashOfAll(other.files) == timing.code_hash());
  against.set_slow_start(pairing.comparison.slow_start);
  against.set_stretch_seconds(pairing.comparison.stretch_seconds);
  against.mutable_pair_ratios()->Assign(ratios.begin(), ratios.end());
  timing.set_ratio(Median(ratios));
  if (const auto interval = bounds.ForStart(pairing.comparison.slow_start).test.Of(ratios)) {
    timing.set_ratio_low(interval->low);
    timing.set_ratio_high(interval->high);
  }
}

}  // namespace

size_t TimedTest::CountGates() const {
  size_t gates = time_limit_ns ? 1 : 0;
  for (const Pairing& pairing : pairings) gates += BandsOf(pairing.comparand).size();
  return gates;
}

void TimedTest::SetUp(const Bounds& bounds, bool for_stored, double stretch_seconds) {
  for (Pairing& pairing : pairings) {
    const bool first = &pairing == &pairings.front();
    TimeComparison& comparison = pairing.comparison;
    comparison.with_baseline = pairing.comparand.is_baseline;
    comparison.extras = [=, &pairing, &bounds] {
      Extras extras = ExtrasOf(pairing, bounds, stretch_seconds);
      // Controls serve a later comparison with stored times, which a paired one makes needless.
      extras.control = first && !pairing.comparand.is_baseline;
      return extras;
    };
    comparison.mine.subject = measured->subject;
    comparison.other.subject = pairing.subject;
    comparison.need = [=, this, &pairing, &bounds](const TimeComparison& self) {
      if (FailureOf(*this) != nullptr || (!first && !self.other.able())) return Need::kNothing;
      return NeedOf(pairing, first ? time_limit_ns : std::nullopt, bounds, for_stored);
    };
  }
}

void TimedTest::Record(const Bounds& bounds, TimingContext& context) const {
  if (const CheckResult* failure = FailureOf(*this)) return RecordFailure(*this, *failure, context);
  proto::Result& result = measured->result;
  proto::Timing& timing = *result.mutable_timing();
  const Side& mine = pairings.front().comparison.mine;
  RecordSide(*job, *measured->subject, mine, context, result);
  SpeedFacts& speed = measured->speed.emplace();
  speed.time_limit_ns = time_limit_ns;
  speed.fastest_ns = mine.fastest_ns;
  speed.slow_start = pairings.front().comparison.slow_start;
  speed.least_work = {timing.flops() / kMostSaving,
                      measured->subject->LeastBytes(mine.run, result)};

  for (const Pairing& pairing : pairings) {
    if (pairing.comparand.name.empty()) {
      timing.set_speedup_over(result.kernel());
      timing.set_speedup(1);
      continue;
    }
    Comparand& comparand = speed.comparands.emplace_back(pairing.comparand);
    if (!WasCompared(pairing)) {
      comparand.why_absent = WhyAbsent(pairing);
      if (pairing.asked && !comparand.gated()) result.add_notes(comparand.why_absent);
      continue;
    }
    comparand.ratios = pairing.comparison.ratios;
    comparand.aspects = pairing.comparison.aspects;
    comparand.slow_start = pairing.comparison.slow_start;
    const Side& other = pairing.comparison.other;
    if (comparand.is_baseline) {
      RecordSide(*job, *pairing.subject, other, context, old->result);
    } else if (!timing.has_speedup()) {
      RecordSpeedup(pairing, bounds, timing);
    }
    if (pairing.plain) {
      AddControl(comparand.name, context.files.HashOf(pairing.subject->key().source->plugin),
                 other.process_ns, timing);
    }
  }
  if (const Pairing* main = MainPairing(pairings)) {
    RecordAgainst(*main, bounds, context.files, timing);
    main->subject->AddDetailsAsComparand(result);
  }
  if (MostlyLaunch(timing)) {
    result.add_notes(fmt::format("its time is mostly launch overhead: an empty kernel takes {}",
                                 FormatNanoseconds(timing.launch_ns())));
  }
}

bool TimedTest::LooksBad(const Bounds& bounds) const {
  if (const CheckResult* failure = FailureOf(*this)) return failure->failed();
  for (const Pairing& pairing : pairings) {
    if (WasCompared(pairing) && TypicalIsTooSlow(pairing, bounds)) return true;
  }
  return time_limit_ns && ReadLimit(pairings.front().comparison, *time_limit_ns, bounds).decision ==
                              Decision::kAlarm;
}

}  // namespace assay
