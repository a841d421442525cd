#include "kernels/onednn/backend.h"

namespace assay::onednn {
namespace {

// The weights are packed once. x and y go to and from oneDNN's blocked layouts in every run.
Status BuildConv(Program& program, const Conv& op, const Tensor& x, const Tensor& w,
                 const Tensor& bias, const Tensor& y) {
  Shape filters = w.shape();
  if (op.groups > 1) {
    filters[0] /= op.groups;
    filters.insert(filters.begin(), op.groups);
  }
  const auto conv = program.Describe<dnnl::convolution_forward>(
      {}, kInference, dnnl::algorithm::convolution_direct, x.AnyLayout(x.shape()),
      w.AnyLayout(filters), bias.present() ? RowMajor(bias.shape(), kF32) : Desc(),
      y.AnyLayout(y.shape()), op.strides, Shape{op.dilations[0] - 1, op.dilations[1] - 1},
      Shape{op.pads[0], op.pads[1]}, Shape{op.pads[2], op.pads[3]});
  Arguments constants = {
      {DNNL_ARG_WEIGHTS, program.Pack(w.data(), w.As(filters), conv.weights_desc())}};
  if (bias.present()) {
    constants[DNNL_ARG_BIAS] = program.Pack(bias.data(), bias.As(bias.shape()), conv.bias_desc());
  }
  return program.Add(conv, program.Bind(x, x.As(x.shape())), program.Bind(y, y.As(y.shape())),
                     constants);
}

}  // namespace

void AddConvs(Registry& registry) { AddKernel<Conv, BuildConv, In, In, MaybeIn>(registry); }

}  // namespace assay::onednn
