#include "runner/timing/sampler.h"

#include <algorithm>
#include <chrono>
#include <functional>

#include "runner/worker/invocation.h"

namespace assay {
namespace {

constexpr size_t kLeastSamples = 5;
constexpr size_t kMostSamples = 100;

// Drops the throttled samples, unless too few would be left.
void RecordSamples(std::vector<Elapsed> samples, int64_t calls, proto::TimeFacts& facts) {
  const size_t throttled = std::ranges::count(samples, true, &Elapsed::throttled);
  if (samples.size() - throttled >= kLeastSamples) {
    std::erase_if(samples, std::mem_fn(&Elapsed::throttled));
    facts.set_throttled_samples(throttled);
  } else {
    facts.add_notes("power or heat kept the GPU's clocks down, and its time includes that");
  }
  if (2 * std::ranges::count(samples, true, &Elapsed::host_bound) > std::ssize(samples)) {
    facts.add_notes("it waits for the device while launching, so its time includes the host's");
  }
  for (const Elapsed& elapsed : samples) {
    facts.add_device_ns(elapsed.device_ns / static_cast<double>(calls));
    facts.add_wall_ns(elapsed.wall_ns / static_cast<double>(calls));
  }
  facts.set_calls_per_sample(calls);
}

}  // namespace

void TimeKernel(Bench& bench, const Plugin::Kernel& kernel, const proto::TimeRequest& request,
                MemoryFile& inputs, const MemoryFile& outputs, proto::Reply& reply) {
  Invocation invocation(
      bench, kernel, request.problem(),
      {.operand = "", .threading = {static_cast<int>(request.threads()), 0, true}});
  const std::span<const std::byte> packed = inputs.View(invocation.packing().input_bytes());
  {
    // The warm-up has other values, so a kernel that remembers an answer remembers a wrong one.
    const std::vector<std::byte> other = invocation.OtherInputs(packed);
    invocation.Load(other, PoisonOfRun(1));
    invocation.Execute();
  }
  invocation.Load(packed, PoisonOfRun(1));

  Device& device = bench.device();
  const bool cold = request.cold() && device.EvictCache();
  int64_t calls = 1;
  std::function<void()> launch = [&] { invocation.Launch(calls); };
  const auto sample = [&] {
    invocation.Restore();
    if (cold) device.EvictCache();
    return device.Time(launch);
  };
  // In a batch, an in-place kernel would feed on its own output, and the cache would warm up.
  const Batching batching = device.batching();
  const int64_t most_calls = invocation.in_place() || cold ? 1 : batching.most_calls;
  while (sample().device_ns < batching.least_ns && calls < most_calls) calls *= 2;

  proto::TimeFacts& facts = *reply.mutable_time();
  if (request.graph() && device.stream() != nullptr) {
    if (std::function<void()> replay = device.Record(launch)) {
      launch = std::move(replay);
      facts.set_graph(true);
      sample();  // The first replay uploads the graph.
    } else {
      facts.add_notes("it cannot be captured in a graph, and was timed without one");
    }
  }

  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(request.seconds());
  std::vector<Elapsed> samples;
  for (size_t sound = 0; samples.size() < kMostSamples;) {
    const bool enough = sound >= kLeastSamples || samples.size() >= 4 * kLeastSamples;
    if (enough && std::chrono::steady_clock::now() >= deadline) break;
    if (!samples.emplace_back(sample()).throttled) ++sound;
  }
  RecordSamples(std::move(samples), calls, facts);
  facts.set_cache(cold ? "cold" : "hot");

  invocation.Check();
  invocation.Load(packed, PoisonOfRun(1));
  sample();
  invocation.Check();
  invocation.Store(outputs, 0);
  reply.mutable_run()->add_slots(1);
  reply.mutable_run()->set_runs(1);
  reply.mutable_run()->set_config(invocation.config());
  *reply.mutable_run()->mutable_traits() = invocation.traits();
}

}  // namespace assay
