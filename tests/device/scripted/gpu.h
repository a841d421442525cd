// A scripted GPU behind the driver's own interface. Streams are queues of host functions, time is
// counted and never measured, and the host cannot touch device addresses.
//
// These environment variables script it:
//   SCRIPTED_GPU_INIT=N      what cuInit returns; 100 is no device
//   SCRIPTED_GPUS=A,B        the models of several GPUs; one called `busy` cannot be opened
//   SCRIPTED_GPU_LOG=FILE    gets the GPU's number for each allocation
//   SCRIPTED_GPU_BYTES=N     its memory
//   SCRIPTED_GPU_LOCK=FILE   it takes one process at a time; the file must exist
//   SCRIPTED_GPU_THROTTLE=N  heat halves its speed during every Nth hold of a stream
//   SCRIPTED_GPU_CAPPED=1    it is always at its power cap
//   SCRIPTED_GPU_SHARED=1    other processes have it, except while the host asks after a stream
//   SCRIPTED_GPU_SM=N        its architecture, in place of 90
//   SCRIPTED_GPU_START_MS=N  opening it takes this long on the real clock
//   SCRIPTED_GPU_COSTS=FILE  gets `start 1` and `queues N` for each context, and `upload BYTES` for
//                            each copy
//
// As CUDA does, it reads CUDA_LAUNCH_BLOCKING and CUDA_MODULE_LOADING when it starts. Unless the
// second is EAGER, the first launch of each of a plugin's functions waits for the whole device.
// CUDA_DEVICE_MAX_CONNECTIONS=1 puts all streams in order.
#ifndef ASSAY_TESTS_DEVICE_SCRIPTED_GPU_H_
#define ASSAY_TESTS_DEVICE_SCRIPTED_GPU_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <typeindex>
#include <vector>

namespace assay::scripted {

constexpr double kLaunchNs = 5000;    // The host's time for a launch.
constexpr double kGapNs = 500;        // The device's time before a kernel, except in a graph.
constexpr double kEventNs = 3000;     // The device's time to record an event.
constexpr size_t kMostQueued = 1024;  // A launch waits for room on its stream.
constexpr size_t kL2Bytes = 1 << 20;
constexpr uintptr_t kDeviceBit = uintptr_t{1} << 62U;
constexpr int kIllegalAddress = 700;

template <class T>
T* OnHost(T* device) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(device) ^ kDeviceBit);
}

struct Work {
  std::function<void()> run;
  double ns = 0;  // Of a kernel. It doubles when the cache is cold, and again when throttled.
  double gap_ns = 0;
  // The stream stops here until this holds. It is told if the host is stuck, waiting for it.
  std::function<bool(bool host_waits)> ready = nullptr;
  double queued_ns = 0;
};

struct Stream {
  std::deque<Work> queue;
  double free_ns = 0;
  bool slow = false;  // It runs only once the host waits for it.
  std::optional<std::vector<Work>> capture;
  bool capture_spoiled = false;
  Stream* forked_from = nullptr;  // Whose capture it is part of. A graph runs its work in order.
};

class Gpu {
 public:
  static Gpu& Get();

  // Null is the default stream.
  Stream& StreamOf(void* handle) {
    return handle != nullptr ? *static_cast<Stream*>(handle) : streams_.front();
  }
  Stream& NewStream() { return streams_.emplace_back(); }

  // Each returns the driver's status.
  int Queue(void* stream, Work work);
  int Launch(void* stream, double ns, std::function<void()> run);
  int LaunchLoaded(void* stream, double ns, std::function<void()> run);
  int Wait(Stream& stream);
  int WaitForAll();
  // Makes `second` wait for what is now on `first`.
  void Order(void* first, void* second);
  // Runs whatever can run.
  void Advance(bool host_waits = false);

  double host_ns = 0;
  int sticky_error = 0;
  bool cold = false;
  bool throttled = false;
  std::map<uintptr_t, std::vector<std::byte>> memory;

 private:
  Gpu();
  bool Step(Stream& stream, bool host_waits);

  std::set<std::type_index> loaded_;
  bool eager_;
  bool blocking_;
  bool shared_;
  std::deque<Stream> streams_{1};
};

}  // namespace assay::scripted

#endif  // ASSAY_TESTS_DEVICE_SCRIPTED_GPU_H_
