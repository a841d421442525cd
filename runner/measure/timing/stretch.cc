#include "runner/measure/timing/stretch.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "runner/base/stats/median.h"

namespace assay {
namespace {

constexpr double kMostRounds = 32;
constexpr size_t kLastRounds = 5;
constexpr double kMostCalls = 100'000;
constexpr double kPlainFactor = 1.25;
constexpr double kSettledFactor = 1.1;

double TypicalOf(std::span<const proto::TimeFacts> turns) {
  std::vector<double> times;
  for (const proto::TimeFacts& turn : turns) times.push_back(turn.device_ns(0));
  return Median(times);
}

// A wait explains only time beyond what a call usually takes. Threads of one kernel that share a
// core wait in every call, and that is their own cost.
std::vector<double> OwnTimes(const Turns& turns) {
  const double typical = TypicalOf(turns);
  std::vector<double> times;
  for (const proto::TimeFacts& turn : turns) {
    const double usual = std::min({turn.mean_ns(), turn.device_ns(0), typical});
    times.push_back(std::max(turn.mean_ns() - turn.waited_ns(), usual));
  }
  return times;
}

}  // namespace

StretchPlan PlanStretch(double seconds, double sample_ns, double calls) {
  const double samples = std::min(1e9 * seconds / sample_ns, kMostCalls / calls);
  StretchPlan plan = {};
  plan.turn.set_kind(proto::TurnRequest::STRETCH);
  plan.turn.set_samples(static_cast<uint32_t>(std::max(samples / kMostRounds, 1.0)));
  // Long calls get a second, and at least enough for a stall in one of six to show.
  plan.rounds = static_cast<int>(std::clamp(std::max(samples, 1e9 / sample_ns), 6.0, kMostRounds));
  return plan;
}

bool StretchIsPlain(const Turns& mine, const Turns& other, double typical) {
  if (mine.size() < kLastRounds) return false;
  const std::vector<double> own = OwnTimes(mine);
  const std::vector<double> others = OwnTimes(other);
  std::vector<double> excess;
  for (size_t i = own.size() - kLastRounds; i < own.size(); ++i)
    excess.push_back(own[i] / others[i] / typical);
  return std::ranges::min(excess) > kPlainFactor || std::ranges::max(excess) < 1 / kPlainFactor;
}

double MeanOfStretch(const Turns& turns) {
  const std::vector<double> times = OwnTimes(turns);
  return std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
}

double EndOfStretch(const Turns& turns) { return TypicalOf(std::span(turns).last(kLastRounds)); }

uint64_t CallsToSettle(const Turns& turns, double early_ns, double factor) {
  const double end = EndOfStretch(turns);
  if (early_ns < factor * end) return 0;
  const auto settled = [&](const auto& turn) { return turn.device_ns(0) <= kSettledFactor * end; };
  return 2 * std::ranges::find_if(turns, settled)->calls_so_far();
}

}  // namespace assay
