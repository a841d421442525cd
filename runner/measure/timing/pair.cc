#include "runner/measure/timing/pair.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/cores.h"
#include "runner/base/error.h"
#include "runner/base/fault.h"
#include "runner/base/text.h"
#include "runner/measure/timing/rounds.h"
#include "runner/verdict/accuracy_verdict.h"

namespace assay {

Pair::Pair(Venue& venue) : venue_(venue), cores_(ChooseCores(venue.threads)) {}

void Pair::Meet(Duel& duel) {
  Corner& mine = corners_[0];
  Corner& other = corners_[1];
  mine.side = &duel.mine;
  other.side = &duel.other;
  std::vector<Corner*> corners = {&mine};
  if (duel.other.able()) corners.push_back(&other);
  std::ranges::shuffle(corners, venue_.chance);
  shared_seed_ = venue_.chance();
  try {
    const bool apart = corners.size() == 2 && duel.mine.contender->seat().exclusive;
    for (Corner* corner : corners) corner->is_ready = false;
    if (corners.size() == 2 && duel.ratios.empty()) AgreeOnBatches(corners, apart);
    if (apart) {
      for (Corner* corner : corners) {
        EndWorkers();
        Contest({corner}, duel);
      }
    } else {
      Contest(corners, duel);
    }
  } catch (const Lost&) {
    EndWorkers();
    return;
  }
  for (Corner* corner : corners) {
    AddProcess(corner->ready, corner->turns, *corner->side);
    if (corner->control_ns > 0) corner->side->control_ns.push_back(corner->control_ns);
  }
  if (corners.size() == 2) duel.ratios.push_back(RatioOfTurns(mine.turns, other.turns));
}

void Pair::EndWorkers() {
  for (Corner& corner : corners_) {
    corner.worker.reset();
    corner.is_ready = false;
  }
}

void Pair::AgreeOnBatches(const std::vector<Corner*>& corners, bool apart) {
  for (Corner* corner : corners) {
    if (apart) EndWorkers();
    Ready(*corner);
  }
  for (const auto& [own, other] : {std::pair{corners[0], corners[1]}, {corners[1], corners[0]}}) {
    const proto::Batch batch = MatchBatch(own->ready.batch(), other->ready.batch());
    own->is_ready &= batch.SerializeAsString() == own->ready.batch().SerializeAsString();
    *own->side->facts.mutable_batch() = batch;
  }
}

void Pair::Contest(const std::vector<Corner*>& corners, const Duel& duel) {
  for (Corner* corner : corners) {
    if (!corner->is_ready) Ready(*corner);
  }
  TakeTurns(corners, duel.mine.process_ns.size());
  for (Corner* corner : corners) Verify(*corner, duel.wants_control && corner->side == &duel.mine);
}

void Pair::Ready(Corner& corner) {
  proto::Request request;
  proto::TimeRequest& time = *request.mutable_time();
  try {
    time = corner.side->contender->Stage();
  } catch (const Fault& fault) {
    Fail(corner, fault.cause(), fault.what());
  }
  time.set_threads(venue_.threads);
  time.set_cold(venue_.options.cold_cache);
  time.set_graph(time.graph() || venue_.options.graph);
  time.set_shared_seed(shared_seed_);
  time.set_own_seed(venue_.chance());
  Side& side = *corner.side;
  if (side.facts.has_batch()) *time.mutable_batch() = side.facts.batch();
  corner.ready = Ask(corner, request, 4).time();
  corner.is_ready = true;
  // The worker measures a call only while it looks for a batch.
  if (time.has_batch()) {
    corner.ready.add_device_ns(side.process_ns.empty() ? side.first_ns : side.process_ns.back());
  } else {
    side.first_ns = corner.ready.device_ns(0);
  }
}

void Pair::TakeTurns(std::vector<Corner*> corners, size_t pairs_so_far) {
  std::vector<const proto::TimeFacts*> facts;
  for (Corner* corner : corners) {
    facts.push_back(&corner->ready);
    corner->turns.clear();
  }
  const Rounds rounds = PlanRounds(facts, pairs_so_far);
  proto::Request request;
  *request.mutable_turn() = rounds.turn;

  for (int taken = 0, clean = 0; clean < rounds.wanted && taken < rounds.most; ++taken) {
    std::ranges::shuffle(corners, venue_.chance);
    bool disturbed = false;
    for (Corner* corner : corners) {
      corner->turns.push_back(Ask(*corner, request, rounds.turn.samples() + 1).time());
      disturbed |= corner->turns.back().disturbed();
    }
    if (!disturbed) ++clean;
  }
}

void Pair::Verify(Corner& corner, bool control) {
  Side& side = *corner.side;
  proto::Request request;
  for (const uint64_t hash : side.contender->known()) request.mutable_verify()->add_known(hash);
  request.mutable_verify()->set_control(control);
  const proto::Reply reply = Ask(corner, request, 4);
  side.run = reply.run();
  corner.control_ns = reply.time().control_ns();
  if (side.files.empty()) {
    side.files =
        venue_.files.InProcess(*side.contender->seat().source, corner.worker->process().pid(),
                               {reply.time().files().begin(), reply.time().files().end()});
  }
  proto::Accuracy accuracy;
  try {
    accuracy = side.contender->Check(reply);
  } catch (const Fault& fault) {
    Fail(corner, fault.cause(), fault.what());
  }
  if (accuracy.measured_verdict() == proto::PASS || accuracy.measured_verdict() == proto::FLAKY)
    return;
  side.failure = std::move(accuracy);
  side.output = Printable(corner.worker->output());
  throw Lost();
}

proto::Reply Pair::Ask(Corner& corner, const proto::Request& request, double calls) {
  const Contender& contender = *corner.side->contender;
  if (corner.worker == nullptr) {
    Source source = *contender.seat().source;
    source.command.environment.push_back(
        fmt::format("{}={}", kHeapOffsetVariable, venue_.chance()));
    venue_.files.CheckUnchanged(source.plugin);
    try {
      const Pinned inherited(cores_);
      corner.worker = std::make_unique<LoadedWorker>(source, venue_.exchange, venue_.options);
    } catch (const InputError& error) {
      Fail(corner, proto::CRASH, error.what());
    }
  }
  corner.worker->process().Resume();
  proto::Reply reply = corner.worker->Call(request, contender.ResourceLimitsFor(calls));
  if (reply.has_fault()) {
    corner.side->output = reply.fault().output();
    Fail(corner, reply.fault().cause(), reply.fault().message());
  }
  // Its idle threads would spin on the other side's cores.
  corner.worker->process().Pause();
  return reply;
}

void Pair::Fail(Corner& corner, proto::Cause cause, const std::string& message) {
  proto::Fault fault;
  fault.set_cause(cause);
  fault.set_message(message);
  JudgeFault(fault, corner.side->failure.emplace());
  throw Lost();
}

}  // namespace assay
