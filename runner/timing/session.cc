#include "runner/timing/session.h"

#include <algorithm>
#include <bit>

#include "runner/base/cores.h"
#include "runner/stats/median.h"

namespace assay {
namespace {

// The thread is set free again, since threads that it starts inherit its cores.
void MoveToFirstCore() {
  std::vector<int> cores = AllowedCores();
  if (cores.size() < 2) return;
  const Pinned moved({cores.front()});
}

// The time to fill `memory`, which depends on the machine and on no code of the user's.
double TimeToFill(Device& device, std::span<std::byte> memory) {
  const size_t passes = std::max<size_t>(1, (size_t{4} << 20U) / memory.size());
  std::vector<double> times(3);
  for (double& time : times) {
    time = device
               .Time([&] {
                 for (size_t pass = 0; pass < passes; ++pass) device.Fill(memory, std::byte{1});
               })
               .device_ns;
  }
  return Median(times) / static_cast<double>(passes);
}

}  // namespace

Session::Session(const proto::TimeRequest& request,
                 const std::function<std::unique_ptr<Workload>()>& make, proto::TimeFacts& facts)
    : ballast_(request.own_seed()),
      workload_(make()),
      device_(workload_->device()),
      cold_(request.cold() && device_.EvictCache()),
      launch_([this] { workload_->Launch(calls_); }) {
  MoveToFirstCore();
  // A later call of a batch would find the cache warm.
  const Batching batching = device_.batching();
  const int64_t most = cold_ ? 1 : batching.most_calls;
  int64_t calls = std::clamp<int64_t>(request.calls(), 1, most);
  SetCalls(calls);
  while (request.calls() == 0) {
    double ns = Sample().device_ns;
    // One slow sample, such as the first, must not leave a short kernel with small batches.
    if (ns < 100 * batching.least_ns) ns = std::min({ns, Sample().device_ns, Sample().device_ns});
    if (ns * static_cast<double>(calls) >= batching.least_ns || calls >= most) {
      facts.add_device_ns(ns);
      break;
    }
    SetCalls(calls *= 2);
  }

  if (request.graph() && device_.stream() != nullptr) {
    if (std::function<void()> replay = device_.Record(launch_)) {
      launch_ = std::move(replay);
      facts.set_graph(true);
      Sample();  // The first replay uploads the graph.
    } else {
      facts.add_notes("it cannot be captured in a graph, and was timed without one");
    }
  }
  facts.set_calls_per_sample(calls);
  facts.set_cache(cold_ ? "cold" : "hot");
  facts.set_private_memory(workload_->private_memory());
}

void Session::SetCalls(int64_t calls) {
  calls_ = std::min(calls, static_cast<int64_t>(std::bit_floor<uint64_t>(workload_->most_calls())));
  launches_ = calls / calls_;
}

Elapsed Session::Sample() {
  Elapsed sum;
  for (int64_t i = 0; i < launches_; ++i) {
    workload_->Restore(calls_);
    if (cold_) device_.EvictCache();
    const Elapsed elapsed = device_.Time(launch_);
    sum.device_ns += elapsed.device_ns;
    sum.wall_ns += elapsed.wall_ns;
    sum.throttled |= elapsed.throttled;
    sum.host_bound |= elapsed.host_bound;
    sum.preempted |= elapsed.preempted;
  }
  // No time is zero, so that each has a ratio to another.
  for (double* ns : {&sum.device_ns, &sum.wall_ns}) {
    *ns = std::max(*ns, 1.0) / static_cast<double>(calls_ * launches_);
  }
  return sum;
}

proto::TimeFacts Session::Turn(const proto::TurnRequest& request) {
  MoveToFirstCore();
  if (request.warm_up()) Sample();
  std::vector<Elapsed> samples(request.samples());
  for (Elapsed& sample : samples) sample = Sample();

  proto::TimeFacts facts;
  const auto disturbed = [](const Elapsed& sample) { return sample.throttled || sample.preempted; };
  // While all is warm, another try is cheaper than another turn.
  if (request.warm_up() && std::ranges::all_of(samples, disturbed)) samples.push_back(Sample());
  const auto throttled = std::ranges::count(samples, true, &Elapsed::throttled);
  facts.set_disturbed(std::ranges::all_of(samples, disturbed));
  if (!facts.disturbed()) {
    facts.set_throttled_samples(throttled);
    std::erase_if(samples, disturbed);
  } else if (throttled > 0) {
    facts.set_throttled(true);
    facts.add_notes("power or heat kept the GPU's clocks down, and its time includes that");
  }
  if (std::ranges::all_of(samples, &Elapsed::host_bound)) {
    facts.add_notes("it waits for the device while launching, so its time includes the host's");
  }
  for (const Elapsed& sample : samples) {
    facts.add_device_ns(sample.device_ns);
    facts.add_wall_ns(sample.wall_ns);
  }
  return facts;
}

void Session::Verify(const proto::VerifyRequest& request, proto::Reply& reply) {
  workload_->Verify(
      request, [&] { Sample(); }, reply);
  const std::span<std::byte> memory = workload_->host_memory();
  if (request.control() && !memory.empty()) {
    reply.mutable_time()->set_control_ns(TimeToFill(device_, memory));
  }
}

}  // namespace assay
