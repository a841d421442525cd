#include "runner/measure/timing/times.h"

#include <algorithm>
#include <numeric>

#include "runner/base/stats/median.h"

namespace assay {
namespace {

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

void RecordSamples(const proto::TimeFacts& facts, proto::Timing& timing) {
  const proto::Times device = Summarise(facts.device_ns());
  timing.set_verdict(proto::PASS);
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
