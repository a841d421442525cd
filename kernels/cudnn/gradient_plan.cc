#include "kernels/cudnn/gradient_plan.h"

#include <algorithm>
#include <array>
#include <span>

namespace assay::cudnn_backend {
namespace {

constexpr std::array<const char*, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT> kDataNames = {
    "ALGO_0", "ALGO_1", "FFT", "FFT_TILING", "WINOGRAD", "WINOGRAD_NONFUSED"};
constexpr std::array<const char*, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT> kFilterNames = {
    "ALGO_0", "ALGO_1", "FFT", "ALGO_3", "WINOGRAD", "WINOGRAD_NONFUSED", "FFT_TILING"};

auto ChooseForData(const Cudnn& cudnn, cudnnHandle_t handle, const ConvDescriptors& d) {
  std::array<cudnnConvolutionBwdDataAlgoPerf_t, 2 * kDataNames.size()> ranked = {};
  int count = 0;
  ASSAY_CUDNN_IN(cudnn, cudnnGetConvolutionBackwardDataAlgorithm_v7, handle, d.w.get(), d.y.get(),
                 d.conv.get(), d.x.get(), static_cast<int>(ranked.size()), &count, ranked.data());
  return FirstThatFits(std::span(ranked).first(count), [&](auto id, size_t* bytes) {
    return cudnn.cudnnGetConvolutionBackwardDataWorkspaceSize(handle, d.w.get(), d.y.get(),
                                                              d.conv.get(), d.x.get(), id, bytes);
  });
}

auto ChooseForFilter(const Cudnn& cudnn, cudnnHandle_t handle, const ConvDescriptors& d) {
  std::array<cudnnConvolutionBwdFilterAlgoPerf_t, 2 * kFilterNames.size()> ranked = {};
  int count = 0;
  ASSAY_CUDNN_IN(cudnn, cudnnGetConvolutionBackwardFilterAlgorithm_v7, handle, d.x.get(), d.y.get(),
                 d.conv.get(), d.w.get(), static_cast<int>(ranked.size()), &count, ranked.data());
  return FirstThatFits(std::span(ranked).first(count), [&](auto id, size_t* bytes) {
    return cudnn.cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, d.x.get(), d.y.get(),
                                                                d.conv.get(), d.w.get(), id, bytes);
  });
}

bool IsTransform(cudnnConvolutionBwdDataAlgo_t id) {
  return id >= CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT;
}
bool IsTransform(cudnnConvolutionBwdFilterAlgo_t id) {
  return id >= CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT && id != CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3;
}

}  // namespace

GradientPlan::GradientPlan(const Cudnn& cudnn, cudnnHandle_t handle, const ConvBackward& op,
                           cudnnDataType_t type, const Shape& x, const Shape& w, const Shape& dy)
    : cudnn_(&cudnn), type_(type), d_(DescribeConv(op, type, x, w, dy)) {
  if (op.only != "dw") data_ = ChooseForData(cudnn, handle, d_);
  if (op.only != "dx") filter_ = ChooseForFilter(cudnn, handle, d_);
}

size_t GradientPlan::WorkspaceBytes() const {
  return std::max(data_ ? data_->workspace_bytes : 0, filter_ ? filter_->workspace_bytes : 0);
}

std::string GradientPlan::Describe() const {
  std::string text = data_ ? "dx: " + data_->Describe(kDataNames) : "";
  if (filter_) text += (data_ ? "; dw: " : "dw: ") + filter_->Describe(kFilterNames);
  return text;
}

Traits GradientPlan::Refined(Traits traits) const {
  std::string& varying = traits.nondeterministic_outputs;
  if (data_ && !data_->deterministic) varying = "dx";
  if (filter_ && !filter_->deterministic) varying += varying.empty() ? "dw" : ",dw";
  traits.transform = (data_ && IsTransform(data_->id)) || (filter_ && IsTransform(filter_->id));
  const bool narrow = type_ != CUDNN_DATA_FLOAT;
  traits.truncated_sums = narrow;
  // Atomics round each partial sum to the output's type, and so does ALGO_1 for some shapes.
  traits.rounded_intermediates = narrow;
  return traits;
}

void GradientPlan::Run(cudnnHandle_t handle, const Buffers& buffers) const {
  if (data_) {
    ASSAY_CUDNN_IN(*cudnn_, cudnnConvolutionBackwardData, handle, &kOne, d_.w.get(), buffers.w,
                   d_.y.get(), buffers.dy, d_.conv.get(), data_->id, buffers.workspace,
                   data_->workspace_bytes, &kZero, d_.x.get(), buffers.dx);
  }
  if (filter_) {
    ASSAY_CUDNN_IN(*cudnn_, cudnnConvolutionBackwardFilter, handle, &kOne, d_.x.get(), buffers.x,
                   d_.y.get(), buffers.dy, d_.conv.get(), filter_->id, buffers.workspace,
                   filter_->workspace_bytes, &kZero, d_.w.get(), buffers.dw);
  }
  if (buffers.dbias != nullptr) {
    ASSAY_CUDNN_IN(*cudnn_, cudnnConvolutionBackwardBias, handle, &kOne, d_.y.get(), buffers.dy,
                   &kZero, d_.bias.get(), buffers.dbias);
  }
}

}  // namespace assay::cudnn_backend
