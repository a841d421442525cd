// What the kernels of this backend share.
#ifndef ASSAY_KERNELS_CUDNN_KERNEL_H_
#define ASSAY_KERNELS_CUDNN_KERNEL_H_

#include <type_traits>

#include "assay/plugin.h"
#include "kernels/cudnn/descriptors.h"

namespace assay::cudnn_backend {

template <class T>
inline constexpr cudnnDataType_t kType = std::is_same_v<T, float> ? CUDNN_DATA_FLOAT
                                         : std::is_same_v<T, f16> ? CUDNN_DATA_HALF
                                                                  : CUDNN_DATA_BFLOAT16;

inline cudnnHandle_t HandleFor(const Cuda& cuda) { return Cudnn::Get().Handle(cuda.stream()); }

inline Traits CudnnTraits() {
  Traits traits;
  traits.uses_cudnn = true;
  return traits;
}

template <template <class> class Kernel>
void AddForEachType(Registry& registry) {
  Traits traits = CudnnTraits();
  registry.Add<Kernel<float>>("cudnn", traits);
  registry.Add<Kernel<f16>>("cudnn", traits);
  traits.hardware = "sm>=80";
  registry.Add<Kernel<bf16>>("cudnn", traits);
}

void AddConv(Registry& registry);
void AddConvBackward(Registry& registry);

}  // namespace assay::cudnn_backend

#endif  // ASSAY_KERNELS_CUDNN_KERNEL_H_
