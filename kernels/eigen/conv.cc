#include "kernels/eigen/backend.h"
#include "kernels/eigen/product.h"
#include "kernels/eigen/window.h"

namespace assay::eigen {
namespace {

// Unfolds each group of each image into patches[C·R·S, P·Q], and multiplies the weights with them.
void ConvKernel(const Conv& op, Source x, Source w, Source bias, Target y) {
  const int64_t channels = w.dim(1);
  const int64_t filters = w.dim(0) / op.groups;
  const int64_t taps = w.dim(2) * w.dim(3);
  const int64_t terms = channels * taps;
  const int64_t pixels = y.dim(2) * y.dim(3);
  Matrix patches = Matrix::Zero(terms, pixels);  // What falls in the padding is never written.
  for (int64_t slab = 0; slab < x.dim(0) * op.groups; ++slab) {
    for (int64_t term = 0; term < terms; ++term) {
      const TapRun down(op, 0, term % taps / w.dim(3), x.dim(2), y.dim(2));
      const TapRun across(op, 1, term % w.dim(3), x.dim(3), y.dim(3));
      const float* plane = x.data() + (slab * channels + term / taps) * x.dim(2) * x.dim(3);
      Reached(&patches(term, 0), y.dim(3), down, across) = Seen(plane, x.dim(3), down, across);
    }
    const int64_t first = slab % op.groups * filters;
    Product out = ProductAt(y.data() + slab * filters * pixels, filters, pixels);
    Multiply(FactorAt(w.data() + first * terms, filters, terms),
             FactorAt(patches.data(), terms, pixels), out);
    if (!bias.present()) continue;
    for (int64_t k = 0; k < filters; ++k) out.row(k).array() += bias.data()[first + k];
  }
}

}  // namespace

void AddConvs(Registry& registry) { AddKernel<Conv, ConvKernel>(registry); }

}  // namespace assay::eigen
