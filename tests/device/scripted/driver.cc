// The scripted GPU as libcuda.so.1 and libnvidia-ml.so.1.
#include <fcntl.h>
#include <sys/file.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <numeric>
#include <sstream>
#include <thread>

#include "runner/device/cuda/blocking_kernel.h"
#include "tests/device/scripted/gpu.h"

namespace assay::scripted {
namespace {

using cuda::Address;
using cuda::Handle;
using cuda::Result;
using Graph = std::vector<Work>;

size_t Setting(const char* name, size_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::strtoull(value, nullptr, 10) : otherwise;
}

std::vector<std::string> Entries(const char* list) {
  std::vector<std::string> entries;
  std::istringstream text(list);
  for (std::string entry; std::getline(text, entry, ',');) entries.push_back(entry);
  return entries;
}

// The entries of CUDA_VISIBLE_DEVICES up to the first that names no GPU.
std::vector<int> Visible() {
  const char* models = std::getenv("SCRIPTED_GPUS");
  const auto count = static_cast<int>(Entries(models != nullptr ? models : "H100").size());
  const char* list = models != nullptr ? std::getenv("CUDA_VISIBLE_DEVICES") : nullptr;
  std::vector<int> visible(list != nullptr ? 0 : count);
  std::iota(visible.begin(), visible.end(), 0);
  for (const std::string& entry : Entries(list != nullptr ? list : "")) {
    if (std::stoi(entry) >= count) break;
    visible.push_back(std::stoi(entry));
  }
  return visible;
}

std::string Model() {
  const char* models = std::getenv("SCRIPTED_GPUS");
  return models != nullptr ? Entries(models).at(Visible().at(0)) : "H100";
}

size_t FreeBytes() {
  size_t bytes = Setting("SCRIPTED_GPU_BYTES", size_t{80} << 30U);
  for (const auto& [address, block] : Gpu::Get().memory) bytes -= block.size();
  return bytes;
}

void LogCost(const char* kind, size_t amount) {
  if (const char* log = std::getenv("SCRIPTED_GPU_COSTS"))
    std::ofstream(log, std::ios::app) << kind << " " << amount << "\n";
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* At(Address address) { return OnHost(reinterpret_cast<void*>(address)); }

template <class T, class Value>
Result Give(T* result, Value value) {
  *result = value;
  return 0;
}

template <class T>
Result Delete(Handle handle) {
  delete static_cast<T*>(handle);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter): the driver's own names.
extern "C" {

#define ASSAY_DECLARE(name, ...) Result name(__VA_ARGS__);
ASSAY_CUDA_DRIVER_FUNCTIONS(ASSAY_DECLARE)
#undef ASSAY_DECLARE

Result cuGetErrorString(Result error, const char** text) {
  return Give(text, error == kIllegalAddress ? "an illegal memory access was encountered"
                    : error == 100           ? "no CUDA-capable device is detected"
                                             : "a scripted error");
}
Result cuInit(unsigned) { return static_cast<Result>(Setting("SCRIPTED_GPU_INIT", 0)); }
Result cuDriverGetVersion(int* version) { return Give(version, 12080); }
Result cuDeviceGetCount(int* count) { return Give(count, static_cast<int>(Visible().size())); }
Result cuDeviceGet(int* device, int) { return Give(device, 0); }
Result cuDeviceGetName(char* name, int size, int) {
  return std::snprintf(name, size, "Scripted %s", Model().c_str()) < 0;
}
Result cuDeviceGetPCIBusId(char* id, int size, int) {
  return std::snprintf(id, size, "0000:01:00.0") < 0;
}
Result cuDeviceGetAttribute(int* value, int attribute, int) {
  const std::map<int, int> values = {
      {cuda::kComputeMode, std::getenv("SCRIPTED_GPU_LOCK") != nullptr ? 3 : 0},
      {cuda::kMemoryKilohertz, 1000000},
      {cuda::kMemoryBusBits, 4000},
      {cuda::kL2Bytes, kL2Bytes},
      {cuda::kKilohertz, 1000000},
      {cuda::kMultiprocessors, 10},
      {cuda::kMajorVersion, Setting("SCRIPTED_GPU_SM", 90) / 10},
      {cuda::kMinorVersion, Setting("SCRIPTED_GPU_SM", 90) % 10}};
  return Give(value, values.at(attribute));
}

Result cuDevicePrimaryCtxRetain(Handle* context, int) {
  constexpr Result kBusy = 46;
  if (Model() == "busy") return kBusy;
  const char* lock = std::getenv("SCRIPTED_GPU_LOCK");
  if (lock != nullptr && flock(open(lock, O_RDONLY), LOCK_EX | LOCK_NB) != 0) return kBusy;
  LogCost("start", 1);
  LogCost("queues", Setting("CUDA_DEVICE_MAX_CONNECTIONS", 8));
  std::this_thread::sleep_for(std::chrono::milliseconds(Setting("SCRIPTED_GPU_START_MS", 0)));
  return Give(context, &Gpu::Get());
}
Result cuDevicePrimaryCtxRelease_v2(int) { return 0; }
Result cuCtxSetCurrent(Handle) { return 0; }
Result cuCtxSynchronize() { return Gpu::Get().WaitForAll(); }

Result cuMemGetInfo_v2(size_t* free, size_t* total) { return Give(free, *total = FreeBytes()); }
Result cuMemAlloc_v2(Address* address, size_t bytes) {
  if (const char* log = std::getenv("SCRIPTED_GPU_LOG"))
    std::ofstream(log, std::ios::app) << Visible().at(0) << "\n";
  if (bytes + 256 > FreeBytes()) return cuda::kOutOfMemory;
  std::vector<std::byte> block(bytes + 256);
  *address = ((cuda::AddressOf(block.data()) | 255U) + 1) ^ kDeviceBit;
  Gpu::Get().memory.emplace(*address, std::move(block));
  return Gpu::Get().sticky_error;
}
Result cuMemFree_v2(Address address) {
  const Result error = cuCtxSynchronize();
  Gpu::Get().memory.erase(address);
  return error;
}
Result cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  return Give(memory, new std::byte[bytes]());
}
Result cuMemHostGetDevicePointer_v2(Address* address, void* memory, unsigned) {
  return Give(address, cuda::AddressOf(memory) ^ kDeviceBit);
}
Result cuMemFreeHost(void* memory) {
  delete[] static_cast<std::byte*>(memory);
  return 0;
}
Result cuMemsetD8Async(Address to, unsigned char value, size_t bytes, Handle stream) {
  return Gpu::Get().Queue(stream, {[=] {
                            std::memset(At(to), value, bytes);
                            if (bytes >= kL2Bytes) Gpu::Get().cold = true;
                          }});
}
Result cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, Handle stream) {
  LogCost("upload", bytes);
  return Gpu::Get().Queue(stream, {[=] { std::memcpy(At(to), from, bytes); }});
}
Result cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, Handle stream) {
  return Gpu::Get().Queue(stream, {[=] { std::memcpy(to, At(from), bytes); }});
}
Result cuMemcpyDtoDAsync_v2(Address to, Address from, size_t bytes, Handle stream) {
  return Gpu::Get().Queue(stream, {[=] { std::memcpy(At(to), At(from), bytes); }});
}

Result cuStreamCreate(Handle* stream, unsigned) { return Give(stream, &Gpu::Get().NewStream()); }
Result cuStreamDestroy_v2(Handle) { return 0; }
Result cuStreamQuery(Handle stream) {
  Gpu::Get().Advance();
  return Gpu::Get().StreamOf(stream).queue.empty() ? 0 : cuda::kNotReady;
}
Result cuStreamSynchronize(Handle stream) { return Gpu::Get().Wait(Gpu::Get().StreamOf(stream)); }

Result cuEventCreate(Handle* event, unsigned) { return Give(event, new double()); }
Result cuEventDestroy_v2(Handle event) { return Delete<double>(event); }
Result cuEventRecord(Handle event, Handle stream) {
  return Gpu::Get().Queue(
      stream, {.run = [=] { *static_cast<double*>(event) = Gpu::Get().StreamOf(stream).free_ns; },
               .gap_ns = kEventNs});
}
Result cuEventElapsedTime(float* milliseconds, Handle start, Handle stop) {
  return Give(milliseconds, (*static_cast<double*>(stop) - *static_cast<double*>(start)) / 1e6);
}

// The runner loads its blocking kernel, and a kernel that has no arguments and does nothing.
Result cuModuleLoadData(Handle* module, const void*) { return Give(module, &Gpu::Get()); }
Result cuModuleUnload(Handle) { return 0; }
Result cuModuleGetFunction(Handle* kernel, Handle, const char* name) {
  return Give(kernel, const_cast<char*>(name));
}
Result cuLaunchKernel(Handle kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                      unsigned, Handle stream, void** arguments, void**) {
  if (arguments == nullptr) return Gpu::Get().LaunchLoaded(stream, 0, [] {});
  if (std::strcmp(static_cast<char*>(kernel), "compare") == 0) {
    const auto value = [&](int i) { return *static_cast<Address*>(arguments[i]); };
    return Gpu::Get().Queue(
        stream, {[a = At(value(0)), b = At(value(1)), size = value(2), differ = At(value(3))] {
          if (std::memcmp(a, b, size) != 0) *static_cast<uint32_t*>(differ) = 1;
        }});
  }
  static size_t holds = 0;
  Gpu::Get().throttled = ++holds % Setting("SCRIPTED_GPU_THROTTLE", SIZE_MAX) == 0;
  auto* flags = static_cast<cuda::BlockingKernel::Flags*>(At(*static_cast<Address*>(arguments[0])));
  const double end_ns =
      Gpu::Get().host_ns + static_cast<double>(*static_cast<uint64_t*>(arguments[1]));
  return Gpu::Get().Queue(
      stream,
      {.run =
           [=] {
             flags->gave_up = flags->open == 0;
             Gpu& gpu = Gpu::Get();
             if (flags->gave_up != 0) gpu.host_ns = std::max(gpu.host_ns, end_ns);
             gpu.StreamOf(stream).free_ns = std::max(gpu.StreamOf(stream).free_ns, gpu.host_ns);
           },
       .ready =
           [=](bool stuck) { return flags->open != 0 || stuck || Gpu::Get().host_ns > end_ns; }});
}

Result cuStreamBeginCapture_v2(Handle stream, int) {
  constexpr Result kUnsupported = 900;
  if (stream == nullptr) return kUnsupported;
  Gpu::Get().StreamOf(stream).capture.emplace();
  return 0;
}
Result cuStreamEndCapture(Handle handle, Handle* graph) {
  constexpr Result kSpoiled = 901;
  Stream& stream = Gpu::Get().StreamOf(handle);
  Graph captured = *std::exchange(stream.capture, std::nullopt);
  if (std::exchange(stream.capture_spoiled, false)) return kSpoiled;
  return Give(graph, new Graph(std::move(captured)));
}
Result cuGraphDestroy(Handle graph) { return Delete<Graph>(graph); }
Result cuGraphInstantiateWithFlags(Handle* built, Handle graph, unsigned long long) {
  return Give(built, new Graph(*static_cast<Graph*>(graph)));
}
Result cuGraphExecDestroy(Handle built) { return Delete<Graph>(built); }
Result cuGraphLaunch(Handle built, Handle stream) {
  Gpu::Get().host_ns += kLaunchNs;
  for (const Work& work : *static_cast<Graph*>(built))
    Gpu::Get().Queue(stream, {work.run, work.ns});
  return Gpu::Get().sticky_error;
}

int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return std::snprintf(text, size, "570.1") < 0;
}
int nvmlDeviceGetHandleByPciBusId_v2(const char* id, Handle* device) {
  return Give(device, &Gpu::Get()) + (std::strcmp(id, "0000:01:00.0") != 0);
}
int nvmlDeviceGetCurrentClocksThrottleReasons(Handle, uint64_t* reasons) {
  constexpr uint64_t kIdle = 0x1;
  constexpr uint64_t kPowerCap = 0x4;
  constexpr uint64_t kHeat = 0x40;
  const uint64_t usual = Setting("SCRIPTED_GPU_CAPPED", 0) != 0 ? kPowerCap : kIdle;
  return Give(reasons, Gpu::Get().throttled ? kHeat : usual);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-named-parameter)

}  // namespace assay::scripted
