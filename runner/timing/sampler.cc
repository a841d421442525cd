#include "runner/timing/sampler.h"

#include <algorithm>
#include <chrono>

#include "runner/worker/invocation.h"

namespace assay {
namespace {

// Calls are batched until reading the clock is a negligible part of a sample.
constexpr double kLeastSampleNs = 50e3;
constexpr int64_t kMostCalls = int64_t{1} << 20;
constexpr int kLeastSamples = 5;
constexpr int kMostSamples = 100;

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

  int64_t calls = 1;
  const auto sample = [&] {
    invocation.Restore();
    return bench.device().Time([&] { invocation.Launch(calls); });
  };
  // An in-place kernel would feed on its own output in a batch.
  while (sample().device_ns < kLeastSampleNs && calls < kMostCalls && !invocation.in_place())
    calls *= 2;

  proto::TimeFacts& facts = *reply.mutable_time();
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(request.seconds());
  while (facts.device_ns_size() < kMostSamples &&
         (facts.device_ns_size() < kLeastSamples || std::chrono::steady_clock::now() < deadline)) {
    const Elapsed elapsed = sample();
    facts.add_device_ns(elapsed.device_ns / static_cast<double>(calls));
    facts.add_wall_ns(elapsed.wall_ns / static_cast<double>(calls));
  }
  facts.set_calls_per_sample(calls);
  facts.set_cache("hot");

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
