#include "kernels/onednn/backend.h"

namespace assay::onednn {
namespace {

template <class Op, dnnl::algorithm kAlgorithm>
Status BuildBinary(Program& program, const Op& /*op*/, const Tensor& first, const Tensor& second,
                   const Tensor& y) {
  // oneDNN has fast code only where the operand that broadcasts comes second.
  constexpr bool kCommutes =
      kAlgorithm == dnnl::algorithm::binary_add || kAlgorithm == dnnl::algorithm::binary_mul;
  const bool swapped = kCommutes && first.size() < second.size();
  const Tensor& a = swapped ? second : first;
  const Tensor& b = swapped ? first : second;
  const int rank = std::max(y.rank(), 1);
  if (rank > DNNL_MAX_NDIMS) return Unsupported("more axes than oneDNN allows");
  const Desc left = a.As(a.Padded(rank));
  const Desc right = b.As(b.Padded(rank));
  const Desc result = y.As(y.Padded(rank));
  return program.Add(program.Describe<dnnl::binary>({}, kAlgorithm, left, right, result),
                     program.Bind(a, left), program.Bind(y, result),
                     {{DNNL_ARG_SRC_1, program.Bind(b, right)}});
}

}  // namespace

void AddArithmetic(Registry& registry) {
  using dnnl::algorithm;
  AddKernel<Add, BuildBinary<Add, algorithm::binary_add>, In, In>(registry);
  AddKernel<Sub, BuildBinary<Sub, algorithm::binary_sub>, In, In>(registry);
  AddKernel<Mul, BuildBinary<Mul, algorithm::binary_mul>, In, In>(registry);
  AddKernel<Div, BuildBinary<Div, algorithm::binary_div>, In, In>(registry);
}

}  // namespace assay::onednn
