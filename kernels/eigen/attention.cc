#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/eigen/backend.h"
#include "kernels/eigen/product.h"

namespace assay::eigen {
namespace {

constexpr int64_t kQueriesAtOnce = 256;
constexpr float kMasked = -std::numeric_limits<float>::infinity();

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

// Turns scores into weights, and returns their log-sum-exp.
float Normalise(ArrayOf<float> scores) {
  const float max = scores.maxCoeff<Eigen::PropagateNaN>();
  if (max == kMasked) {
    scores.setZero();
    return kMasked;
  }
  // Eigen's exp ends in subnormals where it should give zero, and they would slow the product.
  scores -= max;
  const float cutoff = std::log(std::numeric_limits<float>::min()) / 2;
  scores = scores.max(cutoff).exp() * (scores >= cutoff).cast<float>();
  const float sum = scores.sum();
  scores /= sum;
  return max + std::log(sum);
}

void AttentionKernel(const Attention& op, Source q, Source k, Source v, Source bias, Target y,
                     Target lse) {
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
        row *= op.Scale(q.dim(3));
        if (bias.present()) AddBias(bias, b, h, query, row);
        const int64_t hidden = op.align_end ? queries - 1 - query : keys - 1 - query;
        if (op.causal) row.tail(std::clamp<int64_t>(hidden, 0, keys)).setConstant(kMasked);
        const float log_sum = Normalise(row);
        if (lse.present()) lse.data()[head * queries + query] = log_sum;
      }
      Multiply(FactorAt(scores.data(), block, keys), Head<Factor>(op, v, b, g, 0, keys),
               Head<Product>(op, y, b, h, first, block));
    }
  }
}

}  // namespace

void AddAttention(Registry& registry) { AddKernel<Attention, AttentionKernel>(registry); }

}  // namespace assay::eigen
