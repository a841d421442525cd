// Convolution, with the algorithm that cuDNN's heuristic ranks first.
#include <array>
#include <optional>
#include <span>

#include "kernels/cudnn/algorithm.h"
#include "kernels/cudnn/kernel.h"

namespace assay::cudnn_backend {
namespace {

constexpr std::array<const char*, CUDNN_CONVOLUTION_FWD_ALGO_COUNT> kAlgorithmNames = {
    "IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM", "GEMM", "DIRECT", "FFT", "FFT_TILING",
    "WINOGRAD",      "WINOGRAD_NONFUSED"};

auto Choose(cudnnHandle_t handle, const ConvDescriptors& d) {
  std::array<cudnnConvolutionFwdAlgoPerf_t, 2 * kAlgorithmNames.size()> ranked = {};
  int count = 0;
  ASSAY_CUDNN(cudnnGetConvolutionForwardAlgorithm_v7, handle, d.x.get(), d.w.get(), d.conv.get(),
              d.y.get(), static_cast<int>(ranked.size()), &count, ranked.data());
  return FirstThatFits(std::span(ranked).first(count), [&](auto id, size_t* bytes) {
    return Cudnn::Get().cudnnGetConvolutionForwardWorkspaceSize(handle, d.x.get(), d.w.get(),
                                                                d.conv.get(), d.y.get(), id, bytes);
  });
}

template <class T>
class ConvKernel {
 public:
  Status Prepare(Planner& planner, Cuda& cuda, const Conv& op, In<T> x, In<T> w,
                 std::optional<In<T>> /*bias*/, Out<T> y) {
    return nvidia::Attempt([&] {
      d_ = DescribeConv(op, kType<T>, x.shape(), w.shape(), y.shape());
      algorithm_ = Choose(HandleFor(cuda), d_);
      workspace_ = planner.Scratch<char>(static_cast<int64_t>(algorithm_.workspace_bytes));
      cuda.SetConfig(Cudnn::Get().Version() + " " + algorithm_.Describe(kAlgorithmNames));

      Traits traits = CudnnTraits();
      traits.transform = algorithm_.id >= CUDNN_CONVOLUTION_FWD_ALGO_FFT;
      traits.truncated_sums = sizeof(T) == 2;
      // The bias is added to the stored result, and an algorithm may split a sum and store its
      // parts in 16 bits without saying so, as IMPLICIT_PRECOMP_GEMM does on an H100.
      traits.rounded_intermediates = sizeof(T) == 2;
      planner.Refine(traits);
    });
  }

  Status Run(Cuda& cuda, const Conv& /*op*/, In<T> x, In<T> w, std::optional<In<T>> bias,
             Out<T> y) {
    return nvidia::Attempt([&] {
      cudnnHandle_t handle = HandleFor(cuda);
      ASSAY_CUDNN(cudnnConvolutionForward, handle, &kOne, d_.x.get(), x.data(), d_.w.get(),
                  w.data(), d_.conv.get(), algorithm_.id, workspace_, algorithm_.workspace_bytes,
                  &kZero, d_.y.get(), y.data());
      if (!bias) return;
      ASSAY_CUDNN(cudnnAddTensor, handle, &kOne, d_.bias.get(), bias->data(), &kOne, d_.y.get(),
                  y.data());
    });
  }

 private:
  ConvDescriptors d_;
  Algorithm<cudnnConvolutionFwdAlgo_t> algorithm_ = {};
  void* workspace_ = nullptr;
};

}  // namespace

void AddConv(Registry& registry) { AddForEachType<ConvKernel>(registry); }

}  // namespace assay::cudnn_backend
