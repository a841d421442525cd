// Kernels of the runner's own, with a few words of memory that they share with the host. They are
// PTX, which the driver compiles for whatever GPU it has, so the runner needs no CUDA toolkit.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_PTX_MODULE_H_
#define ASSAY_RUNNER_DEVICE_CUDA_PTX_MODULE_H_

#include "runner/device/cuda/cuda_context.h"

namespace assay::cuda {

class PtxModule {
 public:
  PtxModule(const Context& context, const char* ptx, size_t shared_bytes);

  Handle Find(const char* kernel) const;
  void Launch(Handle kernel, Handle stream, void** arguments, unsigned blocks = 1,
              unsigned threads = 1) const;

  // The shared memory, at its address for the host and for a kernel.
  void* shared() const { return shared_.get(); }
  Address shared_on_device() const { return shared_on_device_; }

 private:
  const Driver& driver_;
  Owned shared_;
  Address shared_on_device_ = 0;
  Owned module_;
};

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_PTX_MODULE_H_
