#include "kernels/onednn/backend.h"

namespace assay::onednn {
namespace {

Status NoTerms() { return Unsupported("oneDNN does not define a product with K = 0"); }

Status BuildMatMul(Program& program, const MatMul& /*op*/, const Tensor& a, const Tensor& b,
                   const Tensor& c) {
  if (a.size() == 0) return NoTerms();
  const auto folded = [batches = c.rows() / c.dim(-2)](const Tensor& tensor) {
    Shape dims = {tensor.dim(-2), tensor.dim(-1)};
    if (batches > 1) dims.insert(dims.begin(), batches);
    return dims;
  };
  const auto matmul =
      program.Describe<dnnl::matmul>({}, a.As(folded(a)), b.AnyLayout(folded(b)), c.As(folded(c)));
  return program.Add(
      matmul, program.Bind(a, matmul.src_desc()), program.Bind(c, matmul.dst_desc()),
      {{DNNL_ARG_WEIGHTS, program.Pack(b.data(), b.As(folded(b)), matmul.weights_desc())}});
}

Desc Matrix(const Tensor& tensor, bool transposed) {
  if (!transposed) return tensor.As(tensor.shape());
  return {{tensor.dim(1), tensor.dim(0)}, tensor.type(), dnnl::memory::format_tag::ba};
}

// beta · bias, in f32.
dnnl::memory PackBias(Program& program, const Tensor& bias, float beta) {
  const Shape dims = bias.Padded(2);
  const dnnl::memory packed = program.Pack(bias.data(), bias.As(dims), RowMajor(dims, kF32));
  auto* values = static_cast<float*>(packed.get_data_handle());
  for (int64_t i = 0; i < bias.size(); ++i) values[i] *= beta;
  return packed;
}

Status BuildGemm(Program& program, const Gemm& op, const Tensor& a, const Tensor& b,
                 const Tensor& bias, const Tensor& y) {
  if (a.size() == 0) return NoTerms();
  Arguments constants;
  dnnl::post_ops after;
  const auto append = [&](dnnl::algorithm algorithm, const dnnl::memory& operand) {
    constants[DNNL_ARG_ATTR_MULTIPLE_POST_OP(after.len()) | DNNL_ARG_SRC_1] = operand;
    after.append_binary(algorithm, operand.get_desc());
  };
  if (float alpha = op.alpha; alpha != 1) {
    const Desc scalar = RowMajor({1, 1}, kF32);
    append(dnnl::algorithm::binary_mul, program.Pack(&alpha, scalar, scalar));
  }
  Desc plain_bias;
  if (bias.present() && op.beta != 0) {
    const dnnl::memory packed = PackBias(program, bias, op.beta);
    // oneDNN adds its own bias before alpha could be applied.
    if (op.alpha == 1) {
      plain_bias = (constants[DNNL_ARG_BIAS] = packed).get_desc();
    } else {
      append(dnnl::algorithm::binary_add, packed);
    }
  }
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(after);
  const auto matmul = program.Describe<dnnl::matmul>(attributes, Matrix(a, op.transpose_a),
                                                     b.AnyLayout({a.size() / y.dim(0), y.dim(1)}),
                                                     plain_bias, Matrix(y, false));
  constants[DNNL_ARG_WEIGHTS] =
      program.Pack(b.data(), Matrix(b, op.transpose_b), matmul.weights_desc());
  return program.Add(matmul, program.Bind(a, matmul.src_desc()), program.Bind(y, matmul.dst_desc()),
                     constants);
}

}  // namespace

void AddMatMuls(Registry& registry) {
  AddKernel<MatMul, BuildMatMul, In, In>(registry);
  AddKernel<Gemm, BuildGemm, In, In, MaybeIn>(registry);
}

}  // namespace assay::onednn
