#include "kernels/onednn/backend.h"

namespace assay::onednn {
namespace {

using Flags = dnnl::normalization_flags;

// oneDNN takes these in f32, whatever x is.
dnnl::memory Floats(Program& program, const Tensor& constant) {
  return program.Pack(constant.data(), constant.As(constant.shape()),
                      RowMajor(constant.shape(), kF32));
}

Status BuildLayerNorm(Program& program, const LayerNorm& op, const Tensor& x, const Tensor& gain,
                      const Tensor& bias, const Tensor& y) {
  const Desc rows = x.As({x.rows(), x.dim(-1)});
  const auto norm = program.DescribeLikeInput<dnnl::layer_normalization_forward>(
      rows, std::tuple(kInference), op.epsilon, Flags::use_scale | Flags::use_shift);
  return program.Add(
      norm, program.Bind(x, rows), program.Bind(y, rows),
      {{DNNL_ARG_SCALE, Floats(program, gain)}, {DNNL_ARG_SHIFT, Floats(program, bias)}});
}

Status BuildBatchNorm(Program& program, const BatchNorm& op, const Tensor& x, const Tensor& gain,
                      const Tensor& bias, const Tensor& mean, const Tensor& variance,
                      const Tensor& y) {
  const Desc planes = x.As({x.dim(0), x.dim(1), 1, x.size() / x.dim(0) / x.dim(1)});
  const auto norm = program.DescribeLikeInput<dnnl::batch_normalization_forward>(
      planes, std::tuple(kInference), op.epsilon,
      Flags::use_global_stats | Flags::use_scale | Flags::use_shift);
  return program.Add(norm, program.Bind(x, planes), program.Bind(y, planes),
                     {{DNNL_ARG_SCALE, Floats(program, gain)},
                      {DNNL_ARG_SHIFT, Floats(program, bias)},
                      {DNNL_ARG_MEAN, Floats(program, mean)},
                      {DNNL_ARG_VARIANCE, Floats(program, variance)}});
}

}  // namespace

void AddNorms(Registry& registry) {
  AddKernel<LayerNorm, BuildLayerNorm, In, In, In>(registry);
  AddKernel<BatchNorm, BuildBatchNorm, In, In, In, In, In>(registry);
}

}  // namespace assay::onednn
