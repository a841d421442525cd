#include "kernels/onednn/backend.h"

namespace assay::onednn {
namespace {

template <class Op, dnnl::algorithm kAlgorithm>
Status BuildReduction(Program& program, const Op& /*op*/, const Tensor& x, const Tensor& y) {
  if (x.dim(-1) == 1) return Unsupported("oneDNN does not reduce rows of one element");
  const Desc rows = x.As({x.rows(), x.dim(-1)});
  const Desc column = y.As({y.size(), 1});
  return program.Add(program.Describe<dnnl::reduction>({}, kAlgorithm, rows, column, 0.0F, 0.0F),
                     program.Bind(x, rows), program.Bind(y, column));
}

}  // namespace

void AddReductions(Registry& registry) {
  using dnnl::algorithm;
  AddKernel<ReduceSum, BuildReduction<ReduceSum, algorithm::reduction_sum>, In>(registry);
  AddKernel<ReduceMean, BuildReduction<ReduceMean, algorithm::reduction_mean>, In>(registry);
  AddKernel<ReduceMax, BuildReduction<ReduceMax, algorithm::reduction_max>, In>(registry);
  AddKernel<ReduceMin, BuildReduction<ReduceMin, algorithm::reduction_min>, In>(registry);
}

}  // namespace assay::onednn
