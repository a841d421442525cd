// Table look-up. A thread copies one pack.
#include "kernels/cuda/common.cuh"

namespace assay::cuda_backend {
namespace {

template <class T>
__global__ void EmbeddingKernel(int64_t rows, int64_t width, const T* table, const int64_t* indices,
                                T* y) {
  int64_t row = ThreadId();
  const int64_t column = Peel(row, CeilDiv(width, kPack<T>)) * kPack<T>;
  if (row >= rows) return;
  const Floats<T> pack = Load(table + indices[row] * width + column, width - column);
  Store(y + row * width + column, width - column, [&](int i) { return pack[i]; });
}

template <class T>
Status Run(Cuda& cuda, const Embedding& /*op*/, In<T> table, In<int64_t> indices, Out<T> y) {
  const int64_t width = table.dim(1);
  return LaunchThreads(EmbeddingKernel<T>, cuda, indices.size() * CeilDiv(width, kPack<T>),
                       indices.size(), width, table.data(), indices.data(), y.data());
}

}  // namespace

void AddEmbedding(Registry& registry) {
  AddForEachType(registry, [](auto type) { return Run<decltype(type)>; });
}

}  // namespace assay::cuda_backend
