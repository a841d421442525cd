#include "runner/measure/timing/pair.h"

#include <algorithm>

#include "runner/base/machine.h"
#include "runner/base/stats/median.h"
#include "runner/base/stopwatch.h"

namespace assay {
namespace {

// A pair that takes longer than this to load, prepare and warm up is a slow starter. The eight
// pairs that order statistics need would spend a quarter of a minute on that.
constexpr double kSlowStartSeconds = 2;
// Such a pair goes on with its turns until it has had this many rounds or this much time.
constexpr size_t kRoundsAfterSlowStart = 100;
constexpr double kSecondsAfterSlowStart = 1.5;

}  // namespace

Pair::Pair(TimingContext& context) : context_(context), cores_(ChooseCores(context.threads)) {}

void Pair::Fail(Member& member, CheckResult check) {
  member.side->failure = std::move(check);
  throw SideFailed();
}

template <class Result, class... Parameters, class... Arguments>
Result Pair::Step(Member& member, Result (Subject::*step)(TimedWorker&, Parameters...),
                  const Arguments&... arguments) {
  try {
    return (*member.side->subject.*step)(member.worker, arguments...);
  } catch (const CheckEnded& ended) {
    Fail(member, Faulted(ended.fault));
  }
}

void Pair::Sample(Sides& sides, const Extras& extras) {
  mine_.side = &sides.mine;
  other_.side = &sides.other;
  Members members = {&mine_};
  if (sides.other.able()) members.push_back(&other_);
  for (Member* member : members) {
    member->is_ready = false;
    member->turns.clear();
    member->stretch.clear();
    member->aspects = {};
  }
  std::ranges::shuffle(members, context_.chance);
  shared_seed_ = context_.chance();
  try {
    const bool apart = members.size() == 2 && sides.mine.subject->key().exclusive;
    if (members.size() == 2 && sides.ratios.empty()) AgreeOnBatches(members, apart);
    if (apart) {
      for (Member* member : members) {
        EndWorkers();
        TimeTogether({member}, sides, extras);
      }
    } else {
      TimeTogether(members, sides, extras);
    }
  } catch (const SideFailed&) {
    return EndWorkers();
  }
  if (sides.mine.process_ns.empty() && extras.stretch_seconds > 0) {
    sides.stretch_seconds = extras.stretch_seconds;
    if (LearnFromStretch(members, sides)) {
      EndWorkers();
      for (Member* member : members) member->side->facts.clear_batch();
      return Sample(sides, extras);
    }
  }
  Record(members, sides);
}

bool Pair::LearnFromStretch(const Members& members, Sides& sides) const {
  // A single early call is often slow from page faults alone, so that counts for less.
  constexpr double kFirstSampleShare = 0.25;
  // The machine can speed up both sides by more than it does one against the other.
  constexpr double kOfBothSides = 2;
  constexpr double kOfOneSide = 1.2;
  double drift = 1;
  if (members.size() == 2) {
    drift = RatioOfTurns(mine_.turns, other_.turns) * EndOfStretch(other_.stretch) /
            EndOfStretch(mine_.stretch);
  }
  const Aspect& memory = kAspects[Aspect::kPeakMemory];
  uint64_t samples = 0;
  sides.memory_grows = false;
  for (const Member* member : members) {
    std::vector<double> early(member->turns.size());
    std::ranges::transform(member->turns, early.begin(), TimeOf);
    const double early_ns = std::max(Median(early), kFirstSampleShare * member->side->first_ns);
    const bool gained = (member == &mine_ ? drift : 1 / drift) > kOfOneSide;
    const uint64_t calls =
        CallsToSettle(member->stretch, early_ns, gained ? kOfOneSide : kOfBothSides);
    samples = std::max(samples, calls / member->ready.batch().calls());
    sides.memory_grows |=
        memory.Ratio(member->aspects[Aspect::kPeakMemory].value_or(0),
                     member->stretch.front().peak_memory_bytes()) > 1 + memory.least_growth;
  }
  if (sides.mine.settling_calls > 0) return false;
  // The other side may tune too, by a little too little to have been noticed.
  for (Member* member : members)
    member->side->settling_calls = samples * member->ready.batch().calls();
  return samples > 0;
}

void Pair::Record(const Members& members, Sides& sides) {
  for (Member* member : members) {
    Side& side = *member->side;
    if (sides.memory_grows && member->stretch.empty()) member->aspects[Aspect::kPeakMemory].reset();
    side.AddProcess(member->ready, member->turns);
    if (member->control_ns > 0) side.control_ns.push_back(member->control_ns);
    for (size_t i = 0; i < kAspects.size(); ++i) {
      if (member->aspects[i]) side.aspects[i].push_back(*member->aspects[i]);
    }
  }
  if (members.size() < 2) return;
  sides.ratios.push_back(RatioOfTurns(mine_.turns, other_.turns));
  for (size_t i = 0; i < kAspects.size(); ++i) {
    if (!mine_.aspects[i] || !other_.aspects[i]) continue;
    sides.aspects[i].mine.push_back(*mine_.aspects[i]);
    sides.aspects[i].other.push_back(*other_.aspects[i]);
  }
}

void Pair::EndWorkers() {
  for (Member* member : {&mine_, &other_}) {
    member->worker.End();
    member->is_ready = false;
  }
}

void Pair::AgreeOnBatches(const Members& members, bool apart) {
  for (Member* member : members) {
    if (apart) EndWorkers();
    Prepare(*member);
  }
  for (const auto& [own, other] : {std::pair{&mine_, &other_}, {&other_, &mine_}}) {
    const proto::Batch batch = MatchBatch(own->ready.batch(), other->ready.batch());
    own->is_ready &= batch.SerializeAsString() == own->ready.batch().SerializeAsString();
    *own->side->facts.mutable_batch() = batch;
  }
}

void Pair::TimeTogether(const Members& members, Sides& sides, const Extras& extras) {
  for (Member* member : members) {
    if (!member->is_ready) Prepare(*member);
  }
  const size_t pairs_so_far = sides.mine.process_ns.size();
  if (pairs_so_far == 0) sides.slow_start |= StartedSlowly(members);
  const Stopwatch watch;
  do {
    TakeTurns(members, pairs_so_far);
  } while (sides.slow_start && members[0]->turns.size() < kRoundsAfterSlowStart &&
           watch.Seconds() < kSecondsAfterSlowStart);
  // The stretch comes last, since it may leave a kernel slow for good.
  for (Member* member : members) {
    if (extras.new_addresses) TryNewAddresses(*member);
  }
  if (extras.stretch_seconds > 0) TakeStretch(members, extras.stretch_seconds);
  proto::VerifyRequest wishes;
  wishes.set_count_spinning(extras.spinning);
  for (Member* member : members) {
    wishes.set_control(extras.control && member == &mine_);
    Verify(*member, wishes);
  }
}

void Pair::Prepare(Member& member) {
  Side& side = *member.side;
  proto::TimeRequest settings;
  settings.set_threads(context_.threads);
  settings.set_cold(context_.options.cold_cache);
  settings.set_graph(context_.options.graph);
  settings.set_shared_seed(shared_seed_);
  settings.set_own_seed(context_.chance());
  settings.set_settling_calls(side.settling_calls);
  if (side.facts.has_batch()) *settings.mutable_batch() = side.facts.batch();
  member.ready = Step(member, &Subject::Prepare, settings);
  member.is_ready = true;
  // A subject measures a call only while it looks for a batch.
  if (settings.has_batch()) {
    member.ready.add_device_ns(side.process_ns.empty() ? side.first_ns : side.process_ns.back());
  } else {
    side.first_ns = member.ready.device_ns(0);
  }
  // A worker that prepares again, for another batch, is warm by then.
  if (!member.ready.has_prepare_ns() || member.aspects[Aspect::kPrepare]) return;
  member.aspects[Aspect::kPrepare] = member.ready.prepare_ns();
  member.aspects[Aspect::kFirstCall] = member.ready.first_call_ns();
}

bool Pair::StartedSlowly(const Members& members) {
  double seconds = 0;
  for (const Member* member : members) {
    // The first of several long calls is often twice as long.
    const double warm_up_ns =
        member->aspects[Aspect::kFirstCall].value_or(0) - 2 * member->side->first_ns;
    seconds += member->worker.start_seconds() +
               (member->aspects[Aspect::kPrepare].value_or(0) + std::max(warm_up_ns, 0.0)) / 1e9;
  }
  return seconds > kSlowStartSeconds;
}

void Pair::TakeTurns(Members members, size_t pairs_so_far) {
  std::vector<const proto::TimeFacts*> ready;
  for (Member* member : members) ready.push_back(&member->ready);
  const Rounds rounds = mine_.side->subject->PlanRounds(ready, pairs_so_far);
  for (int taken = 0, clean = 0; clean < rounds.wanted && taken < rounds.most; ++taken) {
    std::ranges::shuffle(members, context_.chance);
    bool disturbed = false;
    for (Member* member : members) {
      member->turns.push_back(Step(*member, &Subject::TakeTurn, rounds.turn));
      disturbed |= member->turns.back().disturbed();
    }
    if (!disturbed) ++clean;
  }
}

void Pair::TakeStretch(Members members, double seconds) {
  // It is planned from both sides even when they are apart, so that they make as many calls.
  double sample_ns = 0;
  double calls = 0;
  for (const Member* member : {&mine_, &other_}) {
    const Side& side = *member->side;
    calls = std::max<double>(calls, side.facts.batch().calls());
    sample_ns = std::max(sample_ns, side.first_ns * side.facts.batch().calls());
  }
  const StretchPlan plan = PlanStretch(seconds, sample_ns, calls);
  const bool together = members.size() == 2;
  const double typical = together ? RatioOfTurns(mine_.turns, other_.turns) : 1;
  for (int round = 0; round < plan.rounds; ++round) {
    std::ranges::shuffle(members, context_.chance);
    for (Member* member : members)
      member->stretch.push_back(Step(*member, &Subject::TakeTurn, plan.turn));
    if (together && StretchIsPlain(mine_.stretch, other_.stretch, typical)) break;
  }
  for (Member* member : members) {
    member->aspects[Aspect::kMean] = MeanOfStretch(member->stretch);
    member->aspects[Aspect::kLate] = EndOfStretch(member->stretch);
  }
}

void Pair::TryNewAddresses(Member& member) {
  constexpr double kLongCallNs = 20e6;
  proto::TurnRequest turn;
  turn.set_kind(proto::TurnRequest::NEW_ADDRESSES);
  turn.set_samples(member.side->first_ns < kLongCallNs ? 9 : 3);
  const proto::TimeFacts facts = Step(member, &Subject::TakeTurn, turn);
  if (!facts.device_ns().empty()) member.aspects[Aspect::kNewAddresses] = TimeOf(facts);
}

void Pair::Verify(Member& member, const proto::VerifyRequest& wishes) {
  Verified verified = Step(member, &Subject::Verify, wishes);
  Side& side = *member.side;
  side.run = std::exchange(verified.check.run, {});
  const proto::TimeFacts& facts = verified.facts;
  member.control_ns = facts.control_ns();
  if (facts.has_peak_memory_bytes())
    member.aspects[Aspect::kPeakMemory] = facts.peak_memory_bytes();
  if (facts.has_spinning_threads()) member.aspects[Aspect::kSpinning] = facts.spinning_threads();
  if (side.files.empty()) side.files = member.worker.CodeFiles(std::move(verified.files));
  if (!WasRight(verified.check.cause())) Fail(member, std::move(verified.check));
}

}  // namespace assay
