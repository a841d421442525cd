#include <algorithm>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

// A copy needs no floats, and widening the whole table would cost far more than the look-up.
template <class T>
Status EmbeddingKernel(Cpu& /*cpu*/, const Embedding& /*op*/, In<T> table, In<int64_t> indices,
                       Out<T> y) {
  const int64_t width = table.dim(1);
  const int64_t count = indices.size();
  for (int64_t i = 0; i < count; ++i) {
    std::copy_n(table.data() + indices.data()[i] * width, width, y.data() + i * width);
  }
  return Ok();
}

void EmbeddingBackwardKernel(const EmbeddingBackward& op, Source /*table*/,
                             Indices<int64_t> indices, Source dy, Target dtable) {
  Flat(dtable).setZero();
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices.data()[i] != op.padding_index) Row(dtable, indices.data()[i]) += Row(dy, i);
  }
}

}  // namespace

void AddEmbeddings(Registry& registry) {
  registry.Add("eigen", EmbeddingKernel<float>);
  registry.Add("eigen", EmbeddingKernel<f16>);
  registry.Add("eigen", EmbeddingKernel<bf16>);
  AddKernel<EmbeddingBackward, EmbeddingBackwardKernel>(registry);
}

}  // namespace assay::eigen
