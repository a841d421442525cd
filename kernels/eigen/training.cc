#include <cmath>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

Eigen::ArrayXf Capped(const CrossEntropy& op, const Source& logits, int64_t row) {
  if (op.softcap == 0) return Row(logits, row);
  return op.softcap * (Row(logits, row) / op.softcap).tanh();
}

Eigen::ArrayXf ClassWeights(const Source& given, int64_t classes) {
  if (given.present()) return Flat(given);
  return Eigen::ArrayXf::Ones(classes);
}

float LossDivisor(const CrossEntropy& op, const Indices<int64_t>& targets,
                  const Eigen::ArrayXf& weights) {
  if (op.reduction != "mean") return 1;
  float sum = 0;
  for (int64_t row = 0; row < targets.size(); ++row) {
    if (targets.data()[row] != op.ignore_index) sum += weights[targets.data()[row]];
  }
  return sum;
}

void CrossEntropyKernel(const CrossEntropy& op, Source logits, Indices<int64_t> targets,
                        Source class_weights, Target loss, Target lse) {
  const Eigen::ArrayXf weights = ClassWeights(class_weights, logits.dim(1));
  Flat(loss).setZero();
  for (int64_t row = 0; row < logits.rows(); ++row) {
    const Eigen::ArrayXf x = Capped(op, logits, row);
    const float max = x.maxCoeff();
    const float log_sum = max + std::log((x - max).exp().sum());
    const int64_t target = targets.data()[row];
    if (lse.present()) lse.data()[row] = log_sum;
    if (target == op.ignore_index) continue;
    float value = (1 - op.label_smoothing) * weights[target] * (log_sum - x[target]) +
                  op.z_loss * log_sum * log_sum;
    if (op.label_smoothing != 0) value += op.label_smoothing * (weights * (log_sum - x)).mean();
    loss.data()[op.reduction == "none" ? row : 0] += value;
  }
  Flat(loss) /= LossDivisor(op, targets, weights);
}

void CrossEntropyBackwardKernel(const CrossEntropyBackward& op, Source logits,
                                Indices<int64_t> targets, Source lse, Source dloss,
                                Source class_weights, Target dlogits) {
  const Eigen::ArrayXf weights = ClassWeights(class_weights, logits.dim(1));
  const Eigen::ArrayXf spread = weights * (op.label_smoothing / static_cast<float>(weights.size()));
  const float divisor = LossDivisor(op, targets, weights);
  for (int64_t row = 0; row < logits.rows(); ++row) {
    const int64_t target = targets.data()[row];
    ArrayOf<float> gradient = Row(dlogits, row);
    gradient.setZero();
    if (target == op.ignore_index) continue;
    const Eigen::ArrayXf x = Capped(op, logits, row);
    const float on_target = (1 - op.label_smoothing) * weights[target];
    const float log_sum = lse.data()[row];
    gradient = (x - log_sum).exp() * (on_target + spread.sum() + 2 * op.z_loss * log_sum) - spread;
    gradient[target] -= on_target;
    if (op.softcap != 0) gradient *= 1 - (x / op.softcap).square();
    gradient *= dloss.data()[op.reduction == "none" ? row : 0] / divisor;
  }
}

void AdamWKernel(const AdamW& op, Source p, Source grad, Source m, Source v, Target new_p,
                 Target new_m, Target new_v) {
  const auto correction = [&](float beta) {
    return static_cast<float>(1 - std::pow(beta, op.step));
  };
  const auto g = op.grad_scale * Flat(grad);
  Flat(new_m) = op.beta1 * Flat(m) + (1 - op.beta1) * g;
  Flat(new_v) = op.beta2 * Flat(v) + (1 - op.beta2) * g.square();
  Flat(new_p) = Flat(p) - op.lr * (Flat(new_m) / correction(op.beta1) /
                                       ((Flat(new_v) / correction(op.beta2)).sqrt() + op.epsilon) +
                                   op.weight_decay * Flat(p));
}

}  // namespace

void AddTraining(Registry& registry) {
  AddKernel<CrossEntropy, CrossEntropyKernel>(registry);
  AddKernel<CrossEntropyBackward, CrossEntropyBackwardKernel>(registry);
  AddKernel<AdamW, AdamWKernel>(registry);
}

}  // namespace assay::eigen
