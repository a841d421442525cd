#include "kernels/cublas/cublas.h"

#include "kernels/nvidia/library.h"

namespace assay::cublas_backend {
namespace {

using nvidia::Narrow;
using nvidia::Stop;

// The header overloads these two names for C++, so their types are written out. The casts check
// them against it.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*,
                              cudaDataType, int, const void*, void*, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);
using BatchedGemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                     int, const void*, const void*, cudaDataType, int, long long,
                                     const void*, cudaDataType, int, long long, const void*, void*,
                                     cudaDataType, int, long long, int, cublasComputeType_t,
                                     cublasGemmAlgo_t);
using CheckedGemmEx = decltype(*static_cast<GemmEx*>(cublasGemmEx));
using CheckedBatchedGemmEx = decltype(*static_cast<BatchedGemmEx*>(cublasGemmStridedBatchedEx));

struct Cublas {
  Cublas() { Check(cublasCreate_v2(&handle), "cublasCreate"); }

  void Check(cublasStatus_t status, const char* call) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    const std::string what = call + (": " + std::string(cublasGetStatusString(status)));
    if (status == CUBLAS_STATUS_ALLOC_FAILED) throw Stop(OutOfMemory(what));
    if (status == CUBLAS_STATUS_EXECUTION_FAILED) throw Stop(DeviceError(what));
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) {
      throw Stop(Unsupported(what));
    }
    throw Stop(Error(what));
  }

  std::string Version() const {
    std::string version;
    for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
      int value = 0;
      Check(cublasGetProperty(part, &value), "cublasGetProperty");
      version += (version.empty() ? "" : ".") + std::to_string(value);
    }
    return version;
  }

  nvidia::Library library{"libcublas.so." + std::to_string(CUBLAS_VER_MAJOR)};
  ASSAY_NVIDIA_FUNCTION(cublasCreate_v2);
  ASSAY_NVIDIA_FUNCTION(cublasGetProperty);
  ASSAY_NVIDIA_FUNCTION(cublasGetStatusString);
  ASSAY_NVIDIA_FUNCTION(cublasSetStream_v2);
  ASSAY_NVIDIA_FUNCTION(cublasSetWorkspace_v2);
  ASSAY_NVIDIA_FUNCTION(cublasSetMathMode);
  GemmEx* gemm = library.Find<std::remove_reference_t<CheckedGemmEx>>("cublasGemmEx");
  BatchedGemmEx* batched_gemm =
      library.Find<std::remove_reference_t<CheckedBatchedGemmEx>>("cublasGemmStridedBatchedEx");
  cublasHandle_t handle = nullptr;
};

// A handle is slow to make, so all plans share one, and each call sets all of its state. It is
// never destroyed, since at exit the driver may be gone already.
const Cublas& Instance() {
  static const Cublas kCublas;
  return kCublas;
}

cublasOperation_t Operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

std::string PrepareGemm(const GemmArguments& arguments, bool tf32) {
  const std::string version = Instance().Version();
  Narrow(std::max({arguments.m, arguments.n, arguments.k, arguments.batches}));
  return "cuBLAS " + version + (arguments.batches > 1 ? " GemmStridedBatchedEx" : " GemmEx") +
         (tf32 ? ", COMPUTE_32F_FAST_TF32" : ", COMPUTE_32F") + ", GEMM_DEFAULT, " +
         std::to_string(kWorkspaceBytes >> 20U) + " MiB workspace";
}

void StartGemm(const GemmCall& call) {
  const Cublas& cublas = Instance();
  // Setting the stream resets the workspace, so it comes first.
  cublas.Check(cublas.cublasSetStream_v2(cublas.handle, call.stream), "cublasSetStream");
  cublas.Check(cublas.cublasSetWorkspace_v2(cublas.handle, call.workspace, kWorkspaceBytes),
               "cublasSetWorkspace");
  // Without this flag, partial sums along K may be added in the output's 16 bits.
  cublas.Check(
      cublas.cublasSetMathMode(cublas.handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
      "cublasSetMathMode");

  const GemmArguments& g = call.arguments;
  const cublasComputeType_t compute = call.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  if (g.batches == 1) {
    cublas.Check(cublas.gemm(cublas.handle, Operation(g.transa), Operation(g.transb), Narrow(g.m),
                             Narrow(g.n), Narrow(g.k), &call.alpha, call.b, call.type,
                             Narrow(g.lda), call.a, call.type, Narrow(g.ldb), &call.beta, call.y,
                             call.type, Narrow(g.ldc), compute, CUBLAS_GEMM_DEFAULT),
                 "cublasGemmEx");
    return;
  }
  cublas.Check(
      cublas.batched_gemm(cublas.handle, Operation(g.transa), Operation(g.transb), Narrow(g.m),
                          Narrow(g.n), Narrow(g.k), &call.alpha, call.b, call.type, Narrow(g.lda),
                          g.stride_a, call.a, call.type, Narrow(g.ldb), g.stride_b, &call.beta,
                          call.y, call.type, Narrow(g.ldc), g.stride_c, Narrow(g.batches), compute,
                          CUBLAS_GEMM_DEFAULT),
      "cublasGemmStridedBatchedEx");
}

}  // namespace assay::cublas_backend
