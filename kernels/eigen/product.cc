#include "kernels/eigen/product.h"

namespace assay::eigen {

void Multiply(const Factor& a, const Factor& b, Product c) { c.noalias() = a * b; }

void MultiplyTransposed(const Factor& a, const Factor& b, Product c) {
  c.noalias() = a * b.transpose();
}

void AddTransposedProduct(const Factor& a, const Factor& b, Product c) {
  c.noalias() += a.transpose() * b;
}

}  // namespace assay::eigen
