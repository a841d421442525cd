#include "kernels/onednn/backend.h"

namespace assay::onednn {
namespace {

using dnnl::algorithm;
#if DNNL_VERSION_MAJOR < 3
using Pooling = dnnl::pooling_v2_forward;
#else
using Pooling = dnnl::pooling_forward;
#endif

// oneDNN has no ceil mode, so a window that overhangs needs more padding.
Shape EndPads(const PoolOp& op, const Tensor& x, const Tensor& y) {
  Shape pads;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t reach =
        (y.dim(2 + axis) - 1) * op.strides[axis] + (op.window[axis] - 1) * op.dilations[axis] + 1;
    pads.push_back(std::max(op.pads[2 + axis], reach - op.pads[axis] - x.dim(2 + axis)));
  }
  return pads;
}

Status BuildPool(Program& program, algorithm kind, const PoolOp& op, const Tensor& x,
                 const Tensor& y) {
  const Desc from = x.As(x.shape());
  const Desc to = y.As(y.shape());
  // It refuses a gap that is wider than the image, even in a window of one tap.
  const auto gap = [&](int axis) { return op.window[axis] > 1 ? op.dilations[axis] - 1 : 0; };
  const auto pooling = program.Describe<Pooling>({}, kInference, kind, from, to, op.strides,
                                                 op.window, Shape{gap(0), gap(1)},
                                                 Shape{op.pads[0], op.pads[1]}, EndPads(op, x, y));
  return program.Add(pooling, program.Bind(x, from), program.Bind(y, to));
}

Status BuildMax(Program& program, const MaxPool& op, const Tensor& x, const Tensor& y) {
  return BuildPool(program, algorithm::pooling_max, op, x, y);
}

Status BuildAverage(Program& program, const AveragePool& op, const Tensor& x, const Tensor& y) {
  if (!op.count_include_pad) {
    const Shape ends = EndPads(op, x, y);
    if (std::max(op.pads[0], ends[0]) >= op.window[0] ||
        std::max(op.pads[1], ends[1]) >= op.window[1])
      return Unsupported("oneDNN refuses a pad as wide as the window");
    return BuildPool(program, algorithm::pooling_avg_exclude_padding, op, x, y);
  }
  if (EndPads(op, x, y) != Shape{op.pads[2], op.pads[3]}) {
    return Unsupported("oneDNN would count the overhang as padding");
  }
  return BuildPool(program, algorithm::pooling_avg_include_padding, op, x, y);
}

template <class Op, algorithm kKind>
Status BuildGlobal(Program& program, const Op& /*op*/, const Tensor& x, const Tensor& y) {
  PoolOp whole;
  whole.window = {x.dim(2), x.dim(3)};
  return BuildPool(program, kKind, whole, x, y);
}

}  // namespace

void AddPools(Registry& registry) {
  AddKernel<MaxPool, BuildMax, In>(registry);
  AddKernel<AveragePool, BuildAverage, In>(registry);
  AddKernel<GlobalMaxPool, BuildGlobal<GlobalMaxPool, algorithm::pooling_max>, In>(registry);
  AddKernel<GlobalAveragePool,
            BuildGlobal<GlobalAveragePool, algorithm::pooling_avg_exclude_padding>, In>(registry);
}

}  // namespace assay::onednn
