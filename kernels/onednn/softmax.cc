#include "kernels/onednn/backend.h"

namespace assay::onednn {
namespace {

#if DNNL_VERSION_MAJOR < 3
using Primitive = dnnl::softmax_v2_forward;
#else
using Primitive = dnnl::softmax_forward;
#endif

template <class Op, dnnl::algorithm kAlgorithm>
Status BuildSoftmax(Program& program, const Op& /*op*/, const Tensor& x, const Tensor& y) {
  const Desc rows = x.As({x.rows(), x.dim(-1)});
  return program.Add(program.Describe<Primitive>({}, kInference, kAlgorithm, rows, rows, 1),
                     program.Bind(x, rows), program.Bind(y, rows));
}

}  // namespace

void AddSoftmaxes(Registry& registry) {
  AddKernel<Softmax, BuildSoftmax<Softmax, dnnl::algorithm::softmax_accurate>, In>(registry);
  // Its logarithm is off by up to 5e-6, which is 18 bits and not the few units of a careful one.
  Traits traits;
  traits.approximate_math = true;
  AddKernel<LogSoftmax, BuildSoftmax<LogSoftmax, dnnl::algorithm::softmax_log>, In>(registry,
                                                                                    traits);
}

}  // namespace assay::onednn
