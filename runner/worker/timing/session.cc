#include "runner/worker/timing/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "runner/base/machine.h"
#include "runner/base/random.h"
#include "runner/base/stats/median.h"

namespace assay {
namespace {

// Moves this thread to the first core but does not leave it pinned there, because threads that it
// starts would inherit that.
void MoveToFirstCore() {
  std::vector<int> cores = AllowedCores();
  if (cores.size() < 2) return;
  const Pinned moved({cores.front()});
}

// The time to fill `memory` depends on the machine and on no code of the user's. It is stored as a
// control, which shows how much the machine's speed differs between two runs.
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

// What a call would take if it did no work.
double TimeOfEmptyKernel(Device& device, bool in_graph) {
  constexpr int kCalls = 32;
  std::function<void()> launch = [&] {
    for (int i = 0; i < kCalls; ++i) device.LaunchNothing();
  };
  if (in_graph) launch = device.Record(launch);
  std::vector<double> times(3);
  for (double& time : times) time = device.Time(launch).device_ns;
  return Median(times) / kCalls;
}

}  // namespace

HeapOffset::HeapOffset(uint64_t seed) : pieces_(256) {
  // Many small pieces take up the gaps that the heap has, and the larger ones move its end.
  const Random random(seed);
  for (size_t i = 0; i < pieces_.size(); ++i) {
    pieces_[i].resize(1 + random.Below(i, int64_t{64} << (i % 8)));
  }
  // Freeing a random half leaves new gaps, which follow from the seed alone.
  for (size_t i = 0; i < pieces_.size(); ++i) {
    if (random.Below(pieces_.size() + i, 2) == 0) pieces_[i] = std::vector<char>();
  }
}

Session::Session(const proto::TimeRequest& request,
                 const std::function<std::unique_ptr<Workload>()>& make, proto::TimeFacts& facts)
    : heap_offset_(request.own_seed()),
      workload_(make()),
      device_(workload_->device()),
      threads_(static_cast<int>(request.threads())),
      cold_(request.cold() && device_.EvictCache()),
      batch_(request.batch()),
      launch_([this] { workload_->Launch(CallsAtOnce()); }) {
  MoveToFirstCore();
  const double settling_ns = Settle(request.settling_calls());
  if (request.settling_calls() > 0) {
    facts.add_notes(
        fmt::format("timed after {} calls: it, or what it is compared with, is slower at first",
                    request.settling_calls()));
  }
  if (!request.has_batch()) facts.add_device_ns(FindBatch());
  batch_.set_most_at_once(std::min<int64_t>(batch_.most_at_once(), MostAtOnce()));

  held_ = !batch_.unheld();
  if (request.graph() && device_.has_streams() && !batch_.uncaptured()) {
    std::function<void()> replay = device_.Record(launch_);
    batch_.set_uncaptured(!replay);
    if (replay) {
      launch_ = std::move(replay);
      held_ = true;
      in_graph_ = true;
      Sample();  // The first replay uploads the graph.
    }
  }
  facts.set_graph(in_graph_);
  if (workload_->repeats_inputs()) {
    facts.add_notes(
        "it has no floating-point input to vary, so a kernel that remembers its answer looks fast");
  }
  if (batch_.uncaptured())
    facts.add_notes("timed without a graph: it, or what it is compared with, cannot be captured");
  if (!held_) {
    facts.add_notes(
        "timed without a hold, so its time includes the host's: it, or what it is compared with, "
        "waits for the device or launches too much in one call");
  }
  if (device_.has_streams()) facts.set_launch_ns(TimeOfEmptyKernel(device_, facts.graph()));
  *facts.mutable_batch() = batch_;
  facts.set_cache(cold_ ? "cold" : "hot");
  facts.set_private_memory(workload_->private_memory());
  facts.set_prepare_ns(workload_->start_up().prepare_ns);
  facts.set_first_call_ns(workload_->start_up().first_call_ns + settling_ns);
}

double Session::Settle(uint64_t calls) {
  std::vector<double> times(calls);
  for (double& ns : times) {
    workload_->Restore(1);
    const Stopwatch watch;
    device_.Execute([&] { workload_->Launch(1); });
    ns = watch.Nanoseconds();
  }
  if (times.empty()) return 0;
  // The tuning ends within the first half.
  const auto half = times.begin() + static_cast<ptrdiff_t>(calls / 2);
  const double settled_ns = Median({half, times.end()});
  return std::max(std::accumulate(times.begin(), half, 0.0) -
                      settled_ns * static_cast<double>(half - times.begin()),
                  0.0);
}

int64_t Session::MostAtOnce() const {
  const int64_t most = std::min(workload_->most_calls(), device_.batching().most_calls);
  return static_cast<int64_t>(std::bit_floor<uint64_t>(most));
}

int64_t Session::CallsAtOnce() const { return std::min(batch_.calls(), batch_.most_at_once()); }

double Session::FindBatch() {
  const Batching batching = device_.batching();
  // A later call of a batch would find the cache warm.
  const int64_t most = cold_ ? 1 : batching.most_calls;
  batch_.set_calls(1);
  batch_.set_most_at_once(MostAtOnce());
  while (true) {
    Elapsed sample = Sample();
    if (sample.host_bound) sample = Sample();
    if (sample.host_bound) {
      // Go down to a quarter, since queueing half of them could still take nearly as long as the
      // stream is held.
      if (CallsAtOnce() > 1) {
        batch_.set_most_at_once(std::max<int64_t>(CallsAtOnce() / 4, 1));
      } else {
        batch_.set_unheld(true);
        held_ = false;
      }
      continue;
    }
    double ns = sample.device_ns;
    // One slow sample, such as the first, must not leave a short kernel with small batches.
    if (ns < 100 * batching.least_ns) ns = std::min({ns, Sample().device_ns, Sample().device_ns});
    if (ns * batch_.calls() >= batching.least_ns || batch_.calls() >= most) return ns;
    batch_.set_calls(2 * batch_.calls());
  }
}

Elapsed Session::Time(const std::function<void()>& launch) const {
  if (cold_) device_.EvictCache();
  return held_ ? device_.Time(launch) : device_.TimeUnheld(launch);
}

Elapsed Session::Sample() {
  Elapsed sum;
  for (int64_t calls = 0; calls < batch_.calls(); calls += CallsAtOnce()) {
    workload_->Restore(CallsAtOnce());
    const Elapsed elapsed = Time(launch_);
    sum.device_ns += elapsed.device_ns;
    sum.wall_ns += elapsed.wall_ns;
    sum.off_core_ns += elapsed.off_core_ns;
    sum.throttled |= elapsed.throttled;
    sum.host_bound |= elapsed.host_bound;
    sum.preempted |= elapsed.preempted;
  }
  calls_so_far_ += batch_.calls();
  // A time is never zero, so that ratios of times are finite.
  for (double* ns : {&sum.device_ns, &sum.wall_ns}) *ns = std::max(*ns, 1.0) / batch_.calls();
  sum.off_core_ns /= batch_.calls();
  return sum;
}

proto::TimeFacts Session::Turn(const proto::TurnRequest& request) {
  MoveToFirstCore();
  if (request.kind() == proto::TurnRequest::TYPICAL) return TypicalSamples(request);
  return request.kind() == proto::TurnRequest::STRETCH ? Stretch(request.samples())
                                                       : OnNewAddresses(request.samples());
}

proto::TimeFacts Session::Stretch(uint32_t samples) {
  std::vector<double> times(samples);
  proto::TimeFacts facts;
  NotePeakMemory(facts);
  double off_core_ns = 0;
  const CoreWaits waits(threads_);
  for (double& ns : times) {
    const Elapsed sample = Sample();
    // The host's device time may lack the waits already.
    ns = device_.is_host() ? sample.wall_ns : sample.device_ns;
    off_core_ns += sample.off_core_ns / samples;
  }
  double mean_ns = std::accumulate(times.begin(), times.end(), 0.0) / samples;
  if (device_.is_host()) {
    const CoreWaits::Times waited = waits.Read();
    const double calls = static_cast<double>(samples) * batch_.calls();
    // A thread mostly loses its core at a system call, and those lie between the samples.
    mean_ns += std::max(waited.off_core_ns / calls - off_core_ns, 0.0);
    facts.set_waited_ns(waited.by_others_ns / calls);
  }
  facts.set_mean_ns(mean_ns);
  facts.set_calls_so_far(calls_so_far_);
  facts.add_device_ns(Median(times));
  return facts;
}

proto::TimeFacts Session::OnNewAddresses(uint32_t calls) {
  proto::TimeFacts facts;
  if (in_graph_) return facts;  // A graph holds its addresses.
  const auto time = [&](const std::function<void()>& launch) {
    facts.add_device_ns(Time(launch).device_ns);
  };
  peak_memory_.LeaveOut([&] { workload_->LaunchOnNewAddresses(static_cast<int>(calls), time); });
  return facts;
}

proto::TimeFacts Session::TypicalSamples(const proto::TurnRequest& request) {
  if (request.warm_up()) Sample();
  std::vector<Elapsed> samples(request.samples());
  for (Elapsed& sample : samples) sample = Sample();

  proto::TimeFacts facts;
  const auto disturbed = [](const Elapsed& sample) {
    return sample.throttled || sample.preempted || sample.host_bound;
  };
  // If every sample was disturbed, one more try now, with warm caches, is cheaper than another
  // turn.
  if (request.warm_up() && std::ranges::all_of(samples, disturbed)) samples.push_back(Sample());
  const auto throttled = std::ranges::count(samples, true, &Elapsed::throttled);
  facts.set_disturbed(std::ranges::all_of(samples, disturbed));
  if (!facts.disturbed()) {
    facts.set_throttled_samples(throttled);
    std::erase_if(samples, disturbed);
  } else if (throttled > 0) {
    facts.set_throttled(true);
    facts.add_notes(
        "heat or its power supply kept the GPU's clocks down, and its time includes that");
  }
  if (std::ranges::all_of(samples, &Elapsed::host_bound)) {
    facts.add_notes("timed without a full hold: the host fell behind, and its time includes that");
  }
  for (const Elapsed& sample : samples) {
    facts.add_device_ns(sample.device_ns);
    facts.add_wall_ns(sample.wall_ns);
  }
  return facts;
}

void Session::NotePeakMemory(proto::TimeFacts& facts) const {
  const double allocated = workload_->start_up().allocated_bytes;
  // On the host that is part of the peak, unless it came from blocks that the runner had to spare.
  if (const std::optional<double> host = peak_memory_.Bytes())
    facts.set_peak_memory_bytes(device_.is_host() ? std::max(*host, allocated) : *host + allocated);
}

void Session::Verify(const proto::VerifyRequest& request, proto::Reply& reply) {
  NotePeakMemory(*reply.mutable_time());
  workload_->Verify(
      request, [&] { Sample(); }, reply);
  if (request.count_spinning()) reply.mutable_time()->set_spinning_threads(CountSpinningThreads());
  const std::span<std::byte> memory = workload_->host_memory();
  if (request.control() && !memory.empty()) {
    reply.mutable_time()->set_control_ns(TimeToFill(device_, memory));
  }
}

}  // namespace assay
