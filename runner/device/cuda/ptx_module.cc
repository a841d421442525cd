#include "runner/device/cuda/ptx_module.h"

namespace assay::cuda {
namespace {

constexpr const char* kLoading = "loading the runner's kernels";

}  // namespace

PtxModule::PtxModule(const Context& context, const char* ptx, size_t shared_bytes)
    : driver_(context.driver()) {
  Handle handle = nullptr;
  driver_.Check(driver_.cuMemHostAlloc(&handle, shared_bytes, kMappedHostMemory), kLoading);
  shared_ = {handle, driver_.cuMemFreeHost};
  driver_.Check(driver_.cuMemHostGetDevicePointer_v2(&shared_on_device_, handle, 0), kLoading);
  driver_.Check(driver_.cuModuleLoadData(&handle, ptx), kLoading);
  module_ = {handle, driver_.cuModuleUnload};
}

Handle PtxModule::Find(const char* kernel) const {
  Handle found = nullptr;
  driver_.Check(driver_.cuModuleGetFunction(&found, module_.get(), kernel), kLoading);
  return found;
}

void PtxModule::Launch(Handle kernel, Handle stream, void** arguments, unsigned blocks,
                       unsigned threads) const {
  driver_.Check(
      driver_.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr),
      "launching a kernel of the runner's");
}

}  // namespace assay::cuda
