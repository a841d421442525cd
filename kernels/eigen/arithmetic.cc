#include <functional>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

// The size of `in` along an axis counted from the end, as broadcasting sees it.
int64_t Extent(const Source& in, int back) { return back <= in.rank() ? in.dim(-back) : 1; }

// The element of `in` that goes with element `index` of y.
const float* Matching(const Source& in, const Target& y, int64_t index) {
  const float* element = in.data();
  int64_t stride = 1;
  for (int back = 1; back <= in.rank(); ++back) {
    element += index % y.dim(-back) % in.dim(-back) * stride;
    stride *= in.dim(-back);
    index /= y.dim(-back);
  }
  return element;
}

// Works on the longest runs of y along which each input is either dense or one value.
template <class Op, class Function>
void Combine(const Op& /*op*/, Source a, Source b, Target y) {
  const bool a_moves = Extent(a, 1) > 1;
  const bool b_moves = Extent(b, 1) > 1;
  int64_t run = 1;
  for (int back = 1; back <= y.rank(); run *= y.dim(-back++)) {
    if (Extent(a, back) != (a_moves ? y.dim(-back) : 1)) break;
    if (Extent(b, back) != (b_moves ? y.dim(-back) : 1)) break;
  }
  const int64_t count = y.size();
  for (int64_t first = 0; first < count; first += run) {
    const ArrayOf<const float> left(Matching(a, y, first), a_moves ? run : 1);
    const ArrayOf<const float> right(Matching(b, y, first), b_moves ? run : 1);
    ArrayOf<float> out(y.data() + first, run);
    if (a_moves == b_moves) {
      out = Function()(left, right);
    } else if (a_moves) {
      out = Function()(left, right[0]);
    } else {
      out = Function()(left[0], right);
    }
  }
}

}  // namespace

void AddArithmetic(Registry& registry) {
  AddKernel<Add, Combine<Add, std::plus<>>>(registry, AnyLayout());
  AddKernel<Sub, Combine<Sub, std::minus<>>>(registry);
  AddKernel<Mul, Combine<Mul, std::multiplies<>>>(registry);
  AddKernel<Div, Combine<Div, std::divides<>>>(registry);
}

}  // namespace assay::eigen
