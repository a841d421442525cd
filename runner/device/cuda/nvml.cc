#include "runner/device/cuda/nvml.h"

#include <dlfcn.h>

#include <array>

#include "runner/base/text.h"

namespace assay::cuda {
namespace {

// These bits of nvmlClocksEventReasons are a hardware slowdown, the two thermal slowdowns and the
// power brake. The software power cap is the normal state of a loaded card. The others are
// settings, or mean that the GPU is idle.
constexpr uint64_t kThrottling = 0x8 | 0x20 | 0x40 | 0x80;

template <class... Parameters>
auto* Find(void* library, const char* name) {
  return reinterpret_cast<int (*)(Parameters...)>(dlsym(library, name));
}

}  // namespace

Nvml::Nvml(const std::string& bus_id) {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return;
  auto* start = Find<>(library, "nvmlInit_v2");
  auto* stop = Find<>(library, "nvmlShutdown");
  if (start == nullptr || stop == nullptr || start() != 0) return;
  session_ = {library, [stop](Handle) { stop(); }};

  std::array<char, 96> version = {};
  auto* get_version = Find<char*, unsigned>(library, "nvmlSystemGetDriverVersion");
  if (get_version != nullptr && get_version(version.data(), version.size() - 1) == 0) {
    driver_version_ = Printable(version.data());
  }

  // NVML numbers the GPUs in its own way, and ignores CUDA_VISIBLE_DEVICES.
  auto* get_device = Find<const char*, Handle*>(library, "nvmlDeviceGetHandleByPciBusId_v2");
  if (get_device == nullptr || get_device(bus_id.c_str(), &device_) != 0) return;
  for (const char* name :
       {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"}) {
    if (get_reasons_ == nullptr) get_reasons_ = Find<Handle, uint64_t*>(library, name);
  }
}

bool Nvml::Throttled() const {
  uint64_t reasons = 0;
  return get_reasons_ != nullptr && get_reasons_(device_, &reasons) == 0 &&
         (reasons & kThrottling) != 0;
}

}  // namespace assay::cuda
