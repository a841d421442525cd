#include "tests/device/scripted/gpu.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <utility>

namespace assay::scripted {
namespace {

bool IsSet(const char* name, std::string_view value) {
  const char* found = std::getenv(name);
  return found != nullptr && found == value;
}

}  // namespace

Gpu::Gpu()
    : eager_(IsSet("CUDA_MODULE_LOADING", "EAGER")),
      blocking_(IsSet("CUDA_LAUNCH_BLOCKING", "1") || IsSet("CUDA_DEVICE_MAX_CONNECTIONS", "1")),
      shared_(IsSet("SCRIPTED_GPU_SHARED", "1")) {}

Gpu& Gpu::Get() {
  static Gpu gpu;
  return gpu;
}

int Gpu::Queue(void* stream, Work work) {
  if (sticky_error != 0) return sticky_error;
  Stream& named = StreamOf(stream);
  Stream& target = named.forked_from != nullptr ? *named.forked_from : named;
  if (target.capture) {
    target.capture->push_back(std::move(work));
    return 0;
  }
  work.queued_ns = host_ns;
  target.queue.push_back(std::move(work));
  if (!shared_) Advance();
  return 0;
}

int Gpu::Launch(void* stream, double ns, std::function<void()> run) {
  if (loaded_.insert(run.target_type()).second && !eager_) WaitForAll();
  return LaunchLoaded(stream, ns, std::move(run));
}

int Gpu::LaunchLoaded(void* stream, double ns, std::function<void()> run) {
  host_ns += kLaunchNs;
  if (Stream& target = StreamOf(stream); target.queue.size() >= kMostQueued) Wait(target);
  const int error = Queue(stream, {std::move(run), ns, kGapNs});
  return blocking_ ? WaitForAll() : error;
}

int Gpu::Wait(Stream& stream) {
  constexpr int kNotWhileCapturing = 900;
  if (stream.capture) {
    stream.capture_spoiled = true;
    return kNotWhileCapturing;
  }
  Advance();
  while (!stream.queue.empty() && sticky_error == 0) {
    if (!Step(stream, true)) Advance(true);
  }
  host_ns = std::max(host_ns, stream.free_ns);
  return sticky_error;
}

int Gpu::WaitForAll() {
  for (Stream& stream : streams_) {
    if (const int error = Wait(stream)) return error;
  }
  return 0;
}

void Gpu::Order(void* first, void* second) {
  if (StreamOf(first).capture) {
    StreamOf(second).forked_from = &StreamOf(first);
    return;
  }
  if (std::exchange(StreamOf(first).forked_from, nullptr) != nullptr) return;
  const auto reached_ns = std::make_shared<std::optional<double>>();
  Queue(first, {[=, this] { *reached_ns = StreamOf(first).free_ns; }});
  double& free_ns = StreamOf(second).free_ns;
  Queue(second, {.run = [reached_ns, &free_ns] { free_ns = std::max(free_ns, **reached_ns); },
                 .ready = [reached_ns](bool /*host_waits*/) { return reached_ns->has_value(); }});
}

void Gpu::Advance(bool host_waits) {
  for (bool moved = true; moved;) {
    moved = false;
    for (Stream& stream : streams_) {
      while ((host_waits || !stream.slow) && Step(stream, host_waits)) moved = true;
    }
  }
}

bool Gpu::Step(Stream& stream, bool host_waits) {
  if (stream.queue.empty() || sticky_error != 0) return false;
  const Work& next = stream.queue.front();
  if (next.ready && !next.ready(host_waits)) return false;
  const Work work = std::move(stream.queue.front());
  stream.queue.pop_front();
  stream.free_ns = std::max(stream.free_ns, work.queued_ns) + work.gap_ns;
  if (work.ns > 0) {
    stream.free_ns += work.ns * (std::exchange(cold, false) ? 2 : 1) * (throttled ? 2 : 1);
  }
  work.run();
  return true;
}

}  // namespace assay::scripted
