#include "runner/device/cuda/cuda_driver.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "runner/base/fault.h"

namespace assay::cuda {
namespace {

template <class Function>
void Bind(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function != nullptr) return;
  throw Fault(proto::UNAVAILABLE,
              fmt::format("the NVIDIA driver is too old: libcuda.so.1 has no {}", name));
}

}  // namespace

Driver Driver::Load() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const std::string why = dlerror();
    throw Fault(proto::UNAVAILABLE, why.starts_with("libcuda.so.1: cannot open")
                                        ? "no NVIDIA driver (libcuda.so.1 was not found)"
                                        : "the NVIDIA driver does not load: " + why);
  }
  Driver driver;
#define ASSAY_BIND(name, ...) Bind(library, #name, driver.name);
  ASSAY_CUDA_DRIVER_FUNCTIONS(ASSAY_BIND)
#undef ASSAY_BIND
  return driver;
}

std::string Driver::Describe(Result result) const {
  const char* text = nullptr;
  if (cuGetErrorString(result, &text) != kSuccess || text == nullptr) text = "an unknown error";
  return fmt::format("{} (CUDA error {})", text, result);
}

void Driver::Check(Result result, const char* doing) const {
  if (result == kSuccess) return;
  throw Fault(result == kOutOfMemory ? proto::OUT_OF_MEMORY : proto::DEVICE_ERROR,
              fmt::format("{} while {}", Describe(result), doing));
}

}  // namespace assay::cuda
