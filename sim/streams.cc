#include "sim/streams.h"

#include <algorithm>

#include "assay/sim/cuda_runtime.h"
#include "sim/simulator.h"
#include "sim/wording.h"

// NOLINTBEGIN(performance-no-int-to-ptr): a stream's handle is only a name.
namespace assay::sim {
namespace {

cudaStream_t Canonical(cudaStream_t stream) {
  return stream == cudaStreamLegacy ? nullptr : stream;
}

}  // namespace

void Streams::Join(Knowledge& into, const Knowledge& from) {
  for (const auto& [stream, time] : from) into[stream] = std::max(into[stream], time);
}

void Streams::BeginCall(cudaStream_t own, uint64_t time, bool idle) {
  // All earlier work is done. Only which streams are blocking still matters.
  std::erase_if(streams_, [](const auto& stream) { return !stream.second.blocking; });
  for (auto& [handle, stream] : streams_) stream.after.clear();
  host_.clear();
  work_.clear();
  forked_ = created_ > 0;
  idle_ = idle;
  Begin({"the upload of the inputs", {}, own, time});
  if (idle) WaitForAll();
}

const Streams::Work* Streams::FindUnjoined() {
  if (idle_ || !forked_) return nullptr;
  Knowledge& known = After(work_.front().stream);
  const auto unjoined = std::ranges::find_if(work_, [&](const Work& work) {
    return work.uses_operands && known[work.stream] < work.time;
  });
  return unjoined == work_.end() ? nullptr : &*unjoined;
}

cudaStream_t Streams::Create(bool blocking) {
  auto* handle = reinterpret_cast<cudaStream_t>(16 * ++created_);
  streams_[handle].blocking = blocking;
  forked_ = true;
  return handle;
}

Streams::Knowledge& Streams::After(cudaStream_t stream) {
  stream = Canonical(stream);
  Stream& own = streams_[stream];
  own.blocking = own.blocking || stream == cudaStreamPerThread;
  Join(own.after, host_);
  for (const auto& [handle, other] : streams_) {
    if (stream == nullptr ? other.blocking : own.blocking && handle == nullptr)
      Join(own.after, other.after);
  }
  return own.after;
}

void Streams::WaitForAll() {
  for (const auto& [handle, stream] : streams_) Join(host_, stream.after);
}

void Streams::Begin(const Work& work) {
  work_.push_back(work);
  current().stream = Canonical(work.stream);
  After(current().stream)[current().stream] = work.time;
  forked_ = forked_ || current().stream != work_.front().stream;
}

const Streams::Work* Streams::Unordered(uint64_t time) {
  const auto next = std::ranges::upper_bound(work_, time, {}, &Work::time);
  if (next == work_.begin()) return nullptr;
  const Work& work = *std::prev(next);
  return streams_[current().stream].after[work.stream] < work.time ? &work : nullptr;
}

std::string Streams::Describe(const Work& work) const {
  const char* stream = work.stream == work_.front().stream ? "cuda.stream()"
                       : work.stream == nullptr            ? "the default stream"
                                                           : "another stream";
  return work.name + At(work.site) + " is on " + stream;
}

}  // namespace assay::sim
// NOLINTEND(performance-no-int-to-ptr)

// NOLINTNEXTLINE(readability-identifier-naming): what cudaEvent_t points to.
struct CUevent_st {
  assay::sim::Streams::Knowledge after;
};

namespace sim = assay::sim;

cudaError_t cudaDeviceSynchronize() {
  sim::simulator.streams.WaitForAll();
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return sim::Answer(stream, sim::simulator.streams.Create((flags & cudaStreamNonBlocking) == 0));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  sim::simulator.streams.WaitOnHost(sim::simulator.streams.After(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  sim::simulator.streams.Wait(stream, event->after);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return sim::Answer(event, new CUevent_st);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->after = sim::simulator.streams.After(stream);
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  sim::simulator.streams.WaitOnHost(event->after);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
