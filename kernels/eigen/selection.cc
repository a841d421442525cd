#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

// The places of the `count` largest scores, from the largest on.
std::vector<int32_t> Best(const Eigen::Ref<const Eigen::ArrayXf>& scores, int64_t count,
                          bool last_wins = false) {
  std::vector<int32_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](int32_t a, int32_t b) {
    return scores[a] > scores[b] || (scores[a] == scores[b] && (last_wins ? a > b : a < b));
  });
  order.resize(count);
  return order;
}

void TopKKernel(const TopK& op, Source x, Target values, Dense<int32_t> indices) {
  for (int64_t row = 0; row < x.rows(); ++row) {
    const std::vector<int32_t> best = Best(Row(x, row), op.k, op.tie_order == "last");
    std::ranges::copy(best, indices.data() + row * op.k);
    Row(values, row) = Row(x, row)(best);
  }
}

void MoeRouteKernel(const MoeRoute& op, Source logits, Source bias, Target weights,
                    Dense<int32_t> experts) {
  const int64_t size = logits.dim(1) / op.groups;
  Eigen::ArrayXf scores;
  Eigen::ArrayXf ranks;
  Eigen::ArrayXf of_groups(op.groups);
  Eigen::ArrayXf open(logits.dim(1));
  for (int64_t row = 0; row < logits.rows(); ++row) {
    if (op.sigmoid) {
      scores = 1 / (1 + (-Row(logits, row)).exp());
    } else {
      scores = (Row(logits, row) - Row(logits, row).maxCoeff()).exp();
      scores /= scores.sum();
    }
    ranks = scores;
    if (bias.present()) ranks += Flat(bias);
    for (int64_t group = 0; group < op.groups; ++group) {
      const auto own = ranks.segment(group * size, size);
      of_groups[group] = own(Best(own, std::min<int64_t>(bias.present() ? 2 : 1, size))).sum();
    }
    open.setConstant(-INFINITY);
    for (const int32_t group : Best(of_groups, op.top_groups))
      open.segment(group * size, size) = ranks.segment(group * size, size);
    const std::vector<int32_t> best = Best(open, op.k);
    std::ranges::copy(best, experts.data() + row * op.k);
    Row(weights, row) = scores(best);
    Row(weights, row) *= op.scale / (op.normalize ? Row(weights, row).sum() : 1);
  }
}

}  // namespace

void AddSelections(Registry& registry) {
  AddKernel<TopK, TopKKernel>(registry);
  AddKernel<MoeRoute, MoeRouteKernel>(registry);
}

}  // namespace assay::eigen
