#include "runner/measure/timing/sampling.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>

#include "runner/base/machine.h"
#include "runner/base/stats/median.h"

namespace assay {
namespace {

// Comparisons that decide no verdict get more pairs only this early in the run.
constexpr double kWishSeconds = 4;

class BudgetClock {
 public:
  explicit BudgetClock(TimeBudget budget) : budget_(budget) {}

  bool Allows(Need need) const {
    if (need == Need::kNothing || need >= Need::kGross) return need != Need::kNothing;
    if (budget_.given_seconds > 0) return Elapsed() < budget_.given_seconds;
    if (need == Need::kWish) return Elapsed() < kWishSeconds;
    return need == Need::kLeast ||
           Elapsed() < least_took_ + std::max(2 * least_took_, budget_.least_extra_seconds);
  }

  void Served(Need need) {
    if (need >= Need::kLeast) least_took_ = Elapsed();
  }

 private:
  double Elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  TimeBudget budget_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double least_took_ = 0;
};

class Pair {
 public:
  explicit Pair(TimingContext& context) : context_(context), cores_(ChooseCores(context.threads)) {}

  // Adds a ratio to `comparison`, or a failure to one of its sides.
  void Sample(TimeComparison& comparison) {
    mine_.side = &comparison.mine;
    other_.side = &comparison.other;
    mine_.is_ready = other_.is_ready = false;
    std::vector<Member*> members = {&mine_};
    if (comparison.other.able()) members.push_back(&other_);
    std::ranges::shuffle(members, context_.chance);
    shared_seed_ = context_.chance();
    try {
      const bool apart = members.size() == 2 && comparison.mine.subject->key().exclusive;
      if (members.size() == 2 && comparison.ratios.empty()) AgreeOnBatches(members, apart);
      if (apart) {
        for (Member* member : members) {
          EndWorkers();
          TimeTogether({member}, comparison);
        }
      } else {
        TimeTogether(members, comparison);
      }
    } catch (const SideFailed&) {
      return EndWorkers();
    }
    for (Member* member : members) {
      member->side->AddProcess(member->ready, member->turns);
      if (member->control_ns > 0) member->side->control_ns.push_back(member->control_ns);
    }
    if (members.size() == 2) comparison.ratios.push_back(RatioOfTurns(mine_.turns, other_.turns));
  }

 private:
  // A worker, and what it has done for the comparison in hand.
  struct Member {
    TimedWorker worker;
    Side* side = nullptr;
    bool is_ready = false;  // The worker holds the workload that `ready` describes.
    proto::TimeFacts ready = {};
    std::vector<proto::TimeFacts> turns = {};
    double control_ns = 0;
  };

  struct SideFailed {};

  [[noreturn]] static void Fail(Member& member, CheckResult check) {
    member.side->failure = std::move(check);
    throw SideFailed();
  }

  // Calls one of the subject's steps, and gives its side whatever fault ends that.
  template <class Result, class... Parameters, class... Arguments>
  static Result Step(Member& member, Result (Subject::*step)(TimedWorker&, Parameters...),
                     const Arguments&... arguments) {
    try {
      return (*member.side->subject.*step)(member.worker, arguments...);
    } catch (const CheckEnded& ended) {
      Fail(member, Faulted(ended.fault));
    }
  }

  void EndWorkers() {
    for (Member* member : {&mine_, &other_}) {
      member->worker.End();
      member->is_ready = false;
    }
  }

  // `apart` says that the two cannot be on their device at once.
  void AgreeOnBatches(const std::vector<Member*>& members, bool apart) {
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

  void TimeTogether(const std::vector<Member*>& members, const TimeComparison& comparison) {
    for (Member* member : members) {
      if (!member->is_ready) Prepare(*member);
    }
    TakeTurns(members, comparison.mine.process_ns.size());
    for (Member* member : members) Verify(*member, comparison.wants_control && member == &mine_);
  }

  // The subject finds a batch, unless its side has one.
  void Prepare(Member& member) {
    Side& side = *member.side;
    proto::TimeRequest settings;
    settings.set_threads(context_.threads);
    settings.set_cold(context_.options.cold_cache);
    settings.set_graph(context_.options.graph);
    settings.set_shared_seed(shared_seed_);
    settings.set_own_seed(context_.chance());
    if (side.facts.has_batch()) *settings.mutable_batch() = side.facts.batch();
    member.ready = Step(member, &Subject::Prepare, settings);
    member.is_ready = true;
    // A subject measures a call only while it looks for a batch.
    if (settings.has_batch()) {
      member.ready.add_device_ns(side.process_ns.empty() ? side.first_ns : side.process_ns.back());
    } else {
      side.first_ns = member.ready.device_ns(0);
    }
  }

  void TakeTurns(std::vector<Member*> members, size_t pairs_so_far) {
    std::vector<const proto::TimeFacts*> ready;
    for (Member* member : members) {
      ready.push_back(&member->ready);
      member->turns.clear();
    }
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

  static void Verify(Member& member, bool control) {
    Verified verified = Step(member, &Subject::Verify, control);
    Side& side = *member.side;
    side.run = std::exchange(verified.check.run, {});
    member.control_ns = verified.control_ns;
    if (side.files.empty()) side.files = member.worker.CodeFiles(std::move(verified.files));
    if (!WasRight(verified.check.cause())) Fail(member, std::move(verified.check));
  }

  TimingContext& context_;
  std::vector<int> cores_;
  uint64_t shared_seed_ = 0;
  Member mine_ = {{context_, cores_}};
  Member other_ = {{context_, cores_}};
};

auto KeysOf(const TimeComparison* comparison) {
  const std::shared_ptr<Subject>& other = comparison->other.subject;
  return std::tuple(comparison->with_baseline, comparison->mine.subject->key(),
                    other != nullptr ? other->key() : WorkerKey());
}

}  // namespace

bool LooksGross(const std::vector<double>& observations, double allowed, const Bounds& bounds) {
  // Noise seldom moves even a single pair this far, so few tests overrun the budget for nothing.
  constexpr double kGrossFactor = 1.4;
  return observations.size() < 3 * bounds.run.least() &&
         Median(observations) > kGrossFactor * allowed;
}

Need NeedToSettle(const std::vector<double>& observations, Band band, const Bounds& bounds) {
  if (observations.empty()) return Need::kFirst;
  if (observations.size() >= MedianBounds::kMostObservations ||
      Read(observations, band, bounds).settled)
    return Need::kNothing;
  if (LooksGross(observations, band.pass_below, bounds)) return Need::kGross;
  return observations.size() < bounds.run.least() ? Need::kLeast : Need::kMore;
}

void SampleAll(std::vector<TimeComparison*> comparisons, TimingContext& context, TimeBudget budget,
               const std::function<void(const TimeComparison&)>& finished) {
  std::ranges::stable_sort(comparisons, {}, KeysOf);
  BudgetClock clock(budget);
  while (!comparisons.empty()) {
    std::vector<TimeComparison*> served;
    std::optional<Pair> pair;
    for (TimeComparison* comparison : comparisons) {
      const Need need = comparison->mine.able() ? comparison->need(*comparison) : Need::kNothing;
      if (!clock.Allows(need)) {
        finished(*comparison);
        continue;
      }
      if (served.empty() || KeysOf(served.back()) != KeysOf(comparison)) pair.emplace(context);
      pair->Sample(*comparison);
      clock.Served(need);
      served.push_back(comparison);
    }
    comparisons = std::move(served);
  }
}

}  // namespace assay
