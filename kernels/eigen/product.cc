#include "kernels/eigen/product.h"

namespace assay::eigen {

void Multiply(const Factor& a, const Factor& b, Product c) { c.noalias() = a * b; }

void MultiplyTransposed(const Factor& a, const Factor& b, Product c) {
  c.noalias() = a * b.transpose();
}

}  // namespace assay::eigen
