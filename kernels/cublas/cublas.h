// cuBLAS, loaded on first use. Errors throw nvidia::Stop.
#ifndef ASSAY_KERNELS_CUBLAS_CUBLAS_H_
#define ASSAY_KERNELS_CUBLAS_CUBLAS_H_

#include <cublas_v2.h>

#include <cstddef>
#include <string>

#include "kernels/cublas/arguments.h"

namespace assay::cublas_backend {

// What NVIDIA recommends from Hopper on.
inline constexpr size_t kWorkspaceBytes = size_t{32} << 20U;

// y = alpha · a · b + beta · y, in the op's own terms.
struct GemmCall {
  GemmArguments arguments;
  cudaDataType type;
  bool tf32;
  float alpha;
  float beta;
  const void* a;
  const void* b;
  void* y;
  void* workspace;
  cudaStream_t stream;
};

// Loads the library, checks that it takes these sizes, and describes the call.
std::string PrepareGemm(const GemmArguments& arguments, bool tf32);
void StartGemm(const GemmCall& call);

}  // namespace assay::cublas_backend

#endif  // ASSAY_KERNELS_CUBLAS_CUBLAS_H_
