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

// dw gains dy · patchesᵀ, and wᵀ · dy is folded back into dx.
void ConvBackwardKernel(const ConvBackward& op, Source x, Source w, Source dy, Target dx, Target dw,
                        Target dbias) {
  const int64_t channels = w.dim(1);
  const int64_t filters = w.dim(0) / op.groups;
  const int64_t taps = w.dim(2) * w.dim(3);
  const int64_t terms = channels * taps;
  const int64_t pixels = dy.dim(2) * dy.dim(3);
  Flat(dx).setZero();
  Flat(dw).setZero();
  if (dbias.present()) Flat(dbias).setZero();
  Matrix patches = Matrix::Zero(terms, pixels);
  Matrix spread(terms, pixels);
  Matrix share(filters, terms);
  for (int64_t slab = 0; slab < x.dim(0) * op.groups; ++slab) {
    const int64_t first = slab % op.groups * filters;
    const Factor upstream = FactorAt(dy.data() + slab * filters * pixels, filters, pixels);
    if (op.only != "dw") {
      spread.setZero();
      AddTransposedProduct(FactorAt(w.data() + first * terms, filters, terms), upstream,
                           ProductOf(spread));
    }
    for (int64_t term = 0; term < terms; ++term) {
      const TapRun down(op, 0, term % taps / w.dim(3), x.dim(2), dy.dim(2));
      const TapRun across(op, 1, term % w.dim(3), x.dim(3), dy.dim(3));
      const int64_t plane = (slab * channels + term / taps) * x.dim(2) * x.dim(3);
      if (op.only != "dx")
        Reached(&patches(term, 0), dy.dim(3), down, across) =
            Seen(x.data() + plane, x.dim(3), down, across);
      if (op.only != "dw")
        Seen(dx.data() + plane, x.dim(3), down, across) +=
            Reached(&spread(term, 0), dy.dim(3), down, across);
    }
    if (op.only != "dx") {
      MultiplyTransposed(upstream, FactorOf(patches), ProductOf(share));
      ProductAt(dw.data() + first * terms, filters, terms) += share;
    }
    if (dbias.present()) Flat(dbias).segment(first, filters) += upstream.array().rowwise().sum();
  }
}

}  // namespace

void AddConvs(Registry& registry) {
  AddKernel<Conv, ConvKernel>(registry);
  AddKernel<ConvBackward, ConvBackwardKernel>(registry);
}

}  // namespace assay::eigen
