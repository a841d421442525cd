#include "kernels/onednn/backend.h"

namespace assay::onednn {
namespace {

using dnnl::algorithm;

Status BuildElementwise(Program& program, const Tensor& x, const Tensor& y, algorithm function,
                        float alpha = 0, float beta = 0) {
  const Desc flat = x.As({x.size()});
  return program.Add(program.DescribeLikeInput<dnnl::eltwise_forward>(
                         flat, std::tuple(kInference, function), alpha, beta),
                     program.Bind(x, flat), program.Bind(y, flat));
}

Status BuildGelu(Program& program, const Gelu& op, const Tensor& x, const Tensor& y) {
  return BuildElementwise(
      program, x, y, op.tanh_form ? algorithm::eltwise_gelu_tanh : algorithm::eltwise_gelu_erf);
}

Status BuildRelu(Program& program, const Relu& /*op*/, const Tensor& x, const Tensor& y) {
  return BuildElementwise(program, x, y, algorithm::eltwise_relu);
}

Status BuildSigmoid(Program& program, const Sigmoid& /*op*/, const Tensor& x, const Tensor& y) {
  return BuildElementwise(program, x, y, algorithm::eltwise_logistic);
}

Status BuildSilu(Program& program, const Silu& /*op*/, const Tensor& x, const Tensor& y) {
  return BuildElementwise(program, x, y, algorithm::eltwise_swish, 1);
}

Status BuildTanh(Program& program, const Tanh& /*op*/, const Tensor& x, const Tensor& y) {
  return BuildElementwise(program, x, y, algorithm::eltwise_tanh);
}

Status BuildHardSwish(Program& program, const HardSwish& /*op*/, const Tensor& x, const Tensor& y) {
  return BuildElementwise(program, x, y, algorithm::eltwise_hardswish, 1.0F / 6, 0.5F);
}

}  // namespace

void AddActivations(Registry& registry) {
  AddKernel<Gelu, BuildGelu, In>(registry);
  AddKernel<Relu, BuildRelu, In>(registry);
  AddKernel<Sigmoid, BuildSigmoid, In>(registry);
  AddKernel<Silu, BuildSilu, In>(registry);
  AddKernel<Tanh, BuildTanh, In>(registry);
  AddKernel<HardSwish, BuildHardSwish, In>(registry);
}

}  // namespace assay::onednn
