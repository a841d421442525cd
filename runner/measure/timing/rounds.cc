#include "runner/measure/timing/rounds.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runner/base/stats/median.h"

namespace assay {
namespace {

// With fewer undisturbed rounds than this, all rounds count.
constexpr size_t kLeastClean = 2;

void AddNotes(const proto::TimeFacts& from, proto::TimeFacts& to) {
  for (const std::string& note : from.notes()) {
    if (std::ranges::find(to.notes(), note) == to.notes().end()) to.add_notes(note);
  }
}

// A result file keeps this many, evenly chosen.
constexpr int kMostKeptSamples = 100;

proto::Times Summarise(const google::protobuf::RepeatedField<double>& samples) {
  proto::Times times;
  times.set_median_ns(Median({samples.begin(), samples.end()}));
  times.set_mean_ns(std::accumulate(samples.begin(), samples.end(), 0.0) / samples.size());
  times.set_min_ns(std::ranges::min(samples));
  times.set_max_ns(std::ranges::max(samples));
  return times;
}

}  // namespace

double TimeOf(const proto::TimeFacts& turn) {
  return Median({turn.device_ns().begin(), turn.device_ns().end()});
}

proto::Batch MatchBatch(proto::Batch own, const proto::Batch& other) {
  if (other.calls() <= 2 * own.calls() && own.calls() <= 2 * other.calls()) {
    own.set_calls(std::max(own.calls(), other.calls()));
    own.set_most_at_once(std::min(own.most_at_once(), other.most_at_once()));
  }
  own.set_unheld(own.unheld() || other.unheld());
  own.set_uncaptured(own.uncaptured() || other.uncaptured());
  return own;
}

Rounds PlanRoundsInWorkers(const std::vector<const proto::TimeFacts*>& ready, size_t pairs_so_far) {
  double sample_ns = 0;
  bool private_memory = false;
  for (const proto::TimeFacts* facts : ready) {
    sample_ns = std::max(sample_ns, TimeOf(*facts) * facts->batch().calls());
    private_memory |= facts->private_memory();
  }
  Rounds rounds = {};
  rounds.turn.set_samples(sample_ns < 250e3 ? 3 : 1);
  // A turn begins with the other side's code and data in the caches, and with threads asleep.
  rounds.turn.set_warm_up(sample_ns < (private_memory ? 50e6 : 1e6));
  // What is still undecided after many pairs is noisy, and longer observations help.
  const double effort = pairs_so_far < 16 ? 1 : 2;
  // Private memory, such as a model's weights, makes a pair cost far more than a round.
  const double least = sample_ns < (private_memory ? 1e9 : 250e6) || pairs_so_far == 0 ? 3 : 1;
  rounds.wanted = static_cast<int>(effort * std::clamp(10e6 / sample_ns, least, 5.0));
  rounds.most = sample_ns < 50e6 ? 2 * rounds.wanted : rounds.wanted;
  return rounds;
}

double RatioOfTurns(const std::vector<proto::TimeFacts>& mine,
                    const std::vector<proto::TimeFacts>& other) {
  std::vector<double> all;
  std::vector<double> clean;
  for (size_t round = 0; round < std::min(mine.size(), other.size()); ++round) {
    all.push_back(std::log(TimeOf(mine[round]) / TimeOf(other[round])));
    if (!mine[round].disturbed() && !other[round].disturbed()) clean.push_back(all.back());
  }
  return std::exp(Median(clean.size() >= kLeastClean ? clean : all));
}

void Samples::AddProcess(const proto::TimeFacts& ready,
                         const std::vector<proto::TimeFacts>& turns) {
  *facts.mutable_batch() = ready.batch();
  facts.set_launch_ns(ready.launch_ns());
  facts.set_cache(ready.cache());
  facts.set_graph(ready.graph());
  AddNotes(ready, facts);
  const size_t clean = std::ranges::count(turns, false, &proto::TimeFacts::disturbed);
  std::vector<double> samples;
  for (const proto::TimeFacts& turn : turns) {
    const bool dropped = turn.disturbed() && clean >= kLeastClean;
    facts.set_throttled_samples(facts.throttled_samples() + turn.throttled_samples() +
                                (dropped && turn.throttled() ? turn.device_ns_size() : 0));
    if (dropped) continue;
    AddNotes(turn, facts);
    samples.insert(samples.end(), turn.device_ns().begin(), turn.device_ns().end());
    facts.mutable_device_ns()->MergeFrom(turn.device_ns());
    facts.mutable_wall_ns()->MergeFrom(turn.wall_ns());
  }
  process_ns.push_back(Median(samples));
  fastest_ns.push_back(clean > 0 ? std::ranges::min(samples) : 0);
}

void RecordSamples(const proto::TimeFacts& facts, proto::Timing& timing) {
  const proto::Times device = Summarise(facts.device_ns());
  timing.set_median_ns(device.median_ns());
  timing.set_mean_ns(device.mean_ns());
  timing.set_min_ns(device.min_ns());
  timing.set_max_ns(device.max_ns());
  *timing.mutable_wall() = Summarise(facts.wall_ns());
  const int count = facts.device_ns_size();
  const int kept = std::min(count, kMostKeptSamples);
  for (int i = 0; i < kept; ++i) timing.add_samples_ns(facts.device_ns(i * count / kept));
  timing.set_cache(facts.cache());
  timing.set_graph(facts.graph());
  timing.set_throttled_samples(facts.throttled_samples());
  timing.set_calls_per_sample(facts.batch().calls());
  if (facts.launch_ns() > 0) timing.set_launch_ns(facts.launch_ns());
}

}  // namespace assay
