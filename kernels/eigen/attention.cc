#include <algorithm>

#include "kernels/eigen/backend.h"
#include "kernels/eigen/product.h"
#include "kernels/eigen/scores.h"

namespace assay::eigen {
namespace {

constexpr int64_t kQueriesAtOnce = 256;

// The matrix of one head, from its row `first` on.
template <class Map, class Float>
Map Head(const Attention& op, const Dense<Float>& tensor, int64_t batch, int64_t head,
         int64_t first, int64_t rows) {
  const int64_t width = tensor.dim(3);
  const int64_t outer = op.heads_inside ? first : head;
  const int64_t inner = op.heads_inside ? head : first;
  return Map(tensor.data() + ((batch * tensor.dim(1) + outer) * tensor.dim(2) + inner) * width,
             rows, width, Eigen::OuterStride<>(op.heads_inside ? tensor.dim(2) * width : width));
}

void AddBias(const Source& bias, int64_t b, int64_t h, int64_t query, ArrayOf<float> scores) {
  const auto added = Row(
      bias, (b % bias.dim(0) * bias.dim(1) + h % bias.dim(1)) * bias.dim(2) + query % bias.dim(2));
  if (added.size() == 1) {
    scores += added[0];
  } else {
    scores += added;
  }
}

void AttentionKernel(const ExtendedAttention& op, Source q, Source k, Source v, Source bias,
                     Source sinks, Target y, Target lse) {
  const int head_axis = op.heads_inside ? 2 : 1;
  const int64_t heads = q.dim(head_axis);
  const int64_t queries = q.dim(3 - head_axis);
  const int64_t keys = k.dim(3 - head_axis);
  Matrix scores(std::min(queries, kQueriesAtOnce), keys);
  for (int64_t head = 0; head < q.dim(0) * heads; ++head) {
    const int64_t b = head / heads;
    const int64_t h = head % heads;
    const int64_t g = h / (heads / k.dim(head_axis));
    for (int64_t first = 0; first < queries; first += kQueriesAtOnce) {
      const int64_t block = std::min(kQueriesAtOnce, queries - first);
      MultiplyTransposed(Head<Factor>(op, q, b, h, first, block),
                         Head<Factor>(op, k, b, g, 0, keys), ProductAt(scores.data(), block, keys));
      for (int64_t query = first; query < first + block; ++query) {
        ArrayOf<float> row(&scores(query - first, 0), keys);
        ScaleAndCap(op, q.dim(3), row);
        if (bias.present()) AddBias(bias, b, h, query, row);
        Mask(op, query + (op.align_end ? keys - queries : 0), row);
        const float log_sum = Normalise(row, sinks.present() ? sinks.data()[h] : kMasked);
        if (lse.present()) lse.data()[head * queries + query] = log_sum * LseUnit(op.base2_lse);
      }
      Multiply(FactorAt(scores.data(), block, keys), Head<Factor>(op, v, b, g, 0, keys),
               Head<Product>(op, y, b, h, first, block));
    }
  }
}

// Recomputes the weights from lse, and takes each query's mean of dP from y, as FlashAttention
// does.
void AttentionBackwardKernel(const AttentionBackward& op, Source q, Source k, Source v, Source y,
                             Source lse, Source dy, Target dq, Target dk, Target dv) {
  const int head_axis = op.heads_inside ? 2 : 1;
  const int64_t heads = q.dim(head_axis);
  const int64_t queries = q.dim(3 - head_axis);
  const int64_t keys = k.dim(3 - head_axis);
  Flat(dk).setZero();
  Flat(dv).setZero();
  for (int64_t head = 0; head < q.dim(0) * heads; ++head) {
    const int64_t b = head / heads;
    const int64_t h = head % heads;
    const int64_t g = h / (heads / k.dim(head_axis));
    for (int64_t first = 0; first < queries; first += kQueriesAtOnce) {
      const int64_t block = std::min(kQueriesAtOnce, queries - first);
      const auto of_queries = [&](const Source& tensor) {
        return Head<Factor>(op, tensor, b, h, first, block);
      };
      Matrix weights(block, keys);
      Matrix slopes(block, keys);
      MultiplyTransposed(of_queries(q), Head<Factor>(op, k, b, g, 0, keys), ProductOf(weights));
      MultiplyTransposed(of_queries(dy), Head<Factor>(op, v, b, g, 0, keys), ProductOf(slopes));
      for (int64_t i = 0; i < block; ++i) {
        ArrayOf<float> row(&weights(i, 0), keys);
        ArrayOf<float> slope(&slopes(i, 0), keys);
        ScaleAndCap(op, q.dim(3), row);
        slope = (slope - of_queries(dy).row(i).dot(of_queries(y).row(i))) * op.Scale(q.dim(3));
        if (op.softcap != 0) slope *= 1 - (row / op.softcap).square();
        Mask(op, first + i + (op.align_end ? keys - queries : 0), row);
        const float log_sum = lse.data()[head * queries + first + i] / LseUnit(op.base2_lse);
        Exponentiate(row, log_sum == kMasked ? 0 : log_sum);
        slope *= row;
      }
      Multiply(FactorOf(slopes), Head<Factor>(op, k, b, g, 0, keys),
               Head<Product>(op, dq, b, h, first, block));
      AddTransposedProduct(FactorOf(slopes), of_queries(q), Head<Product>(op, dk, b, g, 0, keys));
      AddTransposedProduct(FactorOf(weights), of_queries(dy), Head<Product>(op, dv, b, g, 0, keys));
    }
  }
}

}  // namespace

void AddAttention(Registry& registry) {
  AddKernel<ExtendedAttention, AttentionKernel>(registry);
  AddKernel<AttentionBackward, AttentionBackwardKernel>(registry);
}

}  // namespace assay::eigen
