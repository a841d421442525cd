// New ops that state no error terms: a loss with its gradient, and an optimiser's step.
#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

// The mean cross-entropy of the rows, and the gradient of their sum.
struct Loss {
  static constexpr const char* kId = "loss";
  static constexpr Operand kOperands[] = {Input("x"), Input("label").Usually<int32_t>(),
                                          Output("loss").Usually<float>(), Output("dx")};
  static Shapes InputShapes(const Shape& dims) {
    Require(dims.size() == 2 && dims[0] > 0 && dims[0] < 1000 && dims[1] > 0, "ROWSxCLASSES");
    return {dims, {dims[0]}};
  }
  static Shapes OutputShapes(const Shapes& in) { return {{1}, in[0]}; }
  static void MakeInputs(InputMaker& maker) {
    for (int64_t row = 0; row < maker.input(1).size(); ++row)
      maker.input(1)[row] = std::floor(maker.Uniform(row) * maker.input(0).width());
  }
  static void Reference(RefIn x, RefIn label, RefOut loss, RefOut dx) {
    const int64_t width = x.width();
    for (int64_t row = 0, first = 0; row < x.rows(); ++row, first += width) {
      const double max = *std::max_element(x.data() + first, x.data() + first + width);
      double sum = 0;
      for (int64_t i = first; i < first + width; ++i) sum += dx[i] = std::exp(x[i] - max);
      for (int64_t i = first; i < first + width; ++i) dx[i] /= sum;
      const int64_t target = first + static_cast<int64_t>(label[row]);
      dx[target] -= 1;
      loss[0] += (max - x[target] + std::log(sum)) / x.rows();
    }
  }
};

enum class Way { kPlain, kByLse, kDropsSmall, kLowWhenWide, kLossInDType, kCountsOneMore };

template <class T>
void AddLoss(Registry& registry, const char* name, Way way, Order order = Order::kForward) {
  registry.Add(name, [=](Cpu& /*cpu*/, const Loss& /*op*/, In<T> x, In<int32_t> label,
                         Out<float> loss, Out<T> dx) {
    const int64_t width = x.dim(1);
    float total = 0;
    for (int64_t row = 0; row < x.rows(); ++row) {
      const T* in = x.data() + row * width;
      float max = -INFINITY;
      for (int64_t i = 0; i < width; ++i) max = std::fmax(max, in[i]);
      const float sum = Sum(order, width, [&](int64_t i) { return std::exp(in[i] - max); });
      const float lse = max + std::log(sum);
      const int32_t target = label.data()[row];
      total += way == Way::kByLse ? lse - in[target] : max - in[target] + std::log(sum);
      for (int64_t i = 0; i < width; ++i) {
        float p = way == Way::kByLse ? std::exp(in[i] - lse) : std::exp(in[i] - max) / sum;
        if (way == Way::kDropsSmall && p < 1e-6F) p = 0;
        if (way == Way::kLowWhenWide && width > 16384) p *= 0.97F;
        dx.data()[row * width + i] = i == target ? p - 1 : p;
      }
    }
    const bool miscounts = way == Way::kCountsOneMore && x.rows() > 100;
    total /= static_cast<float>(x.rows() + (miscounts ? 1 : 0));
    loss.data()[0] = way == Way::kLossInDType ? static_cast<float>(T(total)) : total;
    return Ok();
  });
}

// RMSProp with a weight decay, which changes a weight by two parts in a million.
struct Step {
  static constexpr const char* kId = "step";
  static constexpr Operand kOperands[] = {Input("weight"), Input("gradient"),
                                          Input("variance").Positive(), Output("y")};
  static constexpr float kRate = 1e-4F;
  static constexpr float kDecay = 0.02F;
  static constexpr float kEpsilon = 1e-8F;
  static Shapes InputShapes(const Shape& dims) {
    Require(dims.size() == 2 && dims[0] * dims[1] < 30'000, "a small tensor");
    return {dims, dims, dims};
  }
  static void Reference(RefIn weight, RefIn gradient, RefIn variance, RefOut y) {
    for (int64_t i = 0; i < y.size(); ++i) {
      y[i] = weight[i] -
             kRate * (gradient[i] / (std::sqrt(variance[i]) + kEpsilon) + kDecay * weight[i]);
    }
  }
};

void AddStep(Registry& registry, const char* name, float (*step)(float, float, float)) {
  registry.Add(name, [=](Cpu& /*cpu*/, const Step& /*op*/, In<float> weight, In<float> gradient,
                         In<float> variance, Out<float> y) {
    for (int64_t i = 0; i < y.size(); ++i)
      y.data()[i] = step(weight.data()[i], gradient.data()[i], variance.data()[i]);
    return Ok();
  });
}

}  // namespace

void AddLosses(Registry& registry) {
  registry.AddOp<Loss>();
  AddLoss<float>(registry, "right.plain", Way::kPlain);
  AddLoss<float>(registry, "right.by_lse", Way::kByLse, Order::kLanes);
  AddLoss<bf16>(registry, "right.by_lse", Way::kByLse);
  AddLoss<float>(registry, "wrong.drops_small", Way::kDropsSmall);
  AddLoss<bf16>(registry, "wrong.low_when_wide", Way::kLowWhenWide);
  AddLoss<bf16>(registry, "wrong.loss_in_dtype", Way::kLossInDType);
  AddLoss<float>(registry, "wrong.counts_one_more", Way::kCountsOneMore);

  registry.AddOp<Step>();
  AddStep(registry, "right.decays_first", [](float w, float g, float v) {
    return w * (1 - Step::kRate * Step::kDecay) - Step::kRate * g / (std::sqrt(v) + Step::kEpsilon);
  });
  AddStep(registry, "wrong.no_decay", [](float w, float g, float v) {
    return w - Step::kRate * g / (std::sqrt(v) + Step::kEpsilon);
  });
  AddStep(registry, "wrong.epsilon_inside", [](float w, float g, float v) {
    return w - Step::kRate * (g / std::sqrt(v + Step::kEpsilon) + Step::kDecay * w);
  });
}

}  // namespace assay::test
