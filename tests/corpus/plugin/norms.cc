#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

enum class Rms {
  kPlain,
  kRoundsBeforeGain,
  kDivides,
  kNewton,
  kFlushes,
  kDropsTail,
  kWritesPastEnd,
  kReadsPastEnd,
  kPaddedMean,
  kWideRows,
  kGridLimit,
  kHalfSquares,
  kFixedEpsilon,
  kEpsilonOutside,
  kRoughRsqrt,
  kTruncates,
  kSwallowsNan,
  kDividesByRows
};

template <class T>
float RmsScale(Rms way, Order order, const T* x, int64_t width, float epsilon) {
  int64_t summed = way == Rms::kDropsTail ? width / 8 * 8 : width;
  if (way == Rms::kReadsPastEnd) summed = (width + 3) / 4 * 4;
  if (way == Rms::kWideRows) summed = std::min<int64_t>(width, 16384);
  const float squares = Sum(order, summed, [&](int64_t i) {
    const float square =
        way == Rms::kHalfSquares ? static_cast<float>(f16(x[i] * x[i])) : x[i] * x[i];
    if (i >= width) return 0 * square;
    return way == Rms::kSwallowsNan ? std::fmax(square, 0.0F) : square;
  });
  const float mean =
      squares / static_cast<float>(way == Rms::kPaddedMean ? (width + 3) / 4 * 4 : width);
  if (way == Rms::kEpsilonOutside) return 1 / (std::sqrt(mean) + epsilon);
  const float shifted = mean + (way == Rms::kFixedEpsilon ? 1e-5F : epsilon);
  const float exact = 1 / std::sqrt(shifted);
  const float rough = Chop(exact, 11);
  if (way == Rms::kNewton) return rough * (1.5F - 0.5F * shifted * rough * rough);
  return way == Rms::kRoughRsqrt ? rough : exact;
}

template <class T>
void AddRms(Registry& registry, const char* name, Rms way, Order order = Order::kForward,
            const Traits& traits = {}) {
  const auto kernel = [=](Cpu& /*cpu*/, const RmsNorm& op, In<T> x, In<T> gain, Out<T> y) {
    const int64_t width = x.dim(-1);
    const int64_t rows = way == Rms::kGridLimit ? std::min<int64_t>(x.rows(), 65535) : x.rows();
    if (way == Rms::kDividesByRows && rows == 0) return Error("cannot split zero rows");
    for (int64_t row = 0; row < rows; ++row) {
      const T* in = x.data() + row * width;
      const float scale = RmsScale(way, order, in, width, op.epsilon);
      for (int64_t i = 0; i < width; ++i) {
        float value = way == Rms::kDivides ? in[i] / (1 / scale) : in[i] * scale;
        if (way == Rms::kRoundsBeforeGain) value = T(value);
        value *= gain.data()[i];
        if (way == Rms::kFlushes && std::abs(value) < 0x1p-14F) value = 0;
        y.data()[row * width + i] = way == Rms::kTruncates ? Chop(value, 16) : value;
      }
    }
    for (int64_t i = y.size(); way == Rms::kWritesPastEnd && i % 4 != 0; ++i) y.data()[i] = 0;
    return Ok();
  };
  registry.Add(name, kernel, traits);
}

enum class Layer {
  kTwoPass,
  kWelford,
  kFolded,
  kUnfused,
  kOnePass,
  kUnbiased,
  kPaddedLanes,
  kNoBiasInTail
};

struct Moments {
  float mean = 0;
  float variance = 0;
};

template <class T>
Moments RowMoments(Layer way, Order order, const T* x, int64_t width) {
  Moments row;
  const auto count = static_cast<float>(width);
  if (way == Layer::kWelford) {
    for (int64_t i = 0; i < width; ++i) {
      const float step = x[i] - row.mean;
      row.mean += step / static_cast<float>(i + 1);
      row.variance += step * (x[i] - row.mean);
    }
    return {row.mean, row.variance / count};
  }
  row.mean = Sum(order, width, [&](int64_t i) -> float { return x[i]; }) / count;
  const float centre = way == Layer::kOnePass ? 0 : row.mean;
  row.variance =
      Sum(order, way == Layer::kPaddedLanes ? (width + 7) / 8 * 8 : width, [&](int64_t i) {
        const float difference = (i < width ? static_cast<float>(x[i]) : 0) - centre;
        return difference * difference;
      });
  row.variance /= way == Layer::kUnbiased ? std::max(count - 1, 1.0F) : count;
  if (way == Layer::kOnePass) row.variance = std::max(row.variance - row.mean * row.mean, 0.0F);
  return row;
}

template <class T>
void AddLayer(Registry& registry, const char* name, Layer way, Order order = Order::kForward) {
  registry.Add(name, [=](Cpu& /*cpu*/, const LayerNorm& op, In<T> x, In<T> gain, In<T> bias,
                         Out<T> y) {
    const int64_t width = x.dim(-1);
    for (int64_t row = 0; row < x.rows(); ++row) {
      const T* in = x.data() + row * width;
      const auto [mean, variance] = RowMoments(way, order, in, width);
      const float scale = 1 / std::sqrt(variance + op.epsilon);
      for (int64_t i = 0; i < width; ++i) {
        float value = way == Layer::kFolded ? in[i] * scale - mean * scale : (in[i] - mean) * scale;
        value = way == Layer::kUnfused ? static_cast<float>(T(T(value) * gain.data()[i]))
                                       : value * gain.data()[i];
        const bool unbiased = way == Layer::kNoBiasInTail && width > 1024 && i >= width / 32 * 32;
        y.data()[row * width + i] = unbiased ? value : value + bias.data()[i];
      }
    }
    return Ok();
  });
}

}  // namespace

void AddNorms(Registry& registry) {
  AddRms<float>(registry, "right.sequential", Rms::kPlain);
  AddRms<float>(registry, "right.backward_and_divided", Rms::kDivides, Order::kBackward);
  AddRms<float>(registry, "right.newton", Rms::kNewton, Order::kPairwise);
  AddRms<bf16>(registry, "right.rounds_before_gain", Rms::kRoundsBeforeGain, Order::kLanes);
  AddRms<f16>(registry, "right.rounds_before_gain", Rms::kRoundsBeforeGain, Order::kKahan);
  AddRms<f16>(registry, "right.flushes_subnormals", Rms::kFlushes);
  Traits approximate;
  approximate.approximate_math = true;
  AddRms<float>(registry, "right.declared_rough_rsqrt", Rms::kRoughRsqrt, Order::kForward,
                approximate);
  AddRms<float>(registry, "wrong.rough_rsqrt", Rms::kRoughRsqrt);
  AddRms<bf16>(registry, "wrong.drops_tail", Rms::kDropsTail);
  AddRms<float>(registry, "wrong.writes_past_end", Rms::kWritesPastEnd);
  AddRms<float>(registry, "wrong.reads_past_end", Rms::kReadsPastEnd);
  AddRms<bf16>(registry, "wrong.padded_mean", Rms::kPaddedMean);
  AddRms<bf16>(registry, "wrong.wide_rows", Rms::kWideRows);
  AddRms<f16>(registry, "wrong.grid_limit", Rms::kGridLimit);
  AddRms<f16>(registry, "wrong.squares_in_f16", Rms::kHalfSquares);
  AddRms<bf16>(registry, "wrong.f16_accumulator", Rms::kPlain, Order::kHalf);
  AddRms<bf16>(registry, "wrong.fixed_epsilon", Rms::kFixedEpsilon);
  AddRms<bf16>(registry, "wrong.epsilon_outside", Rms::kEpsilonOutside);
  AddRms<bf16>(registry, "wrong.truncates", Rms::kTruncates);
  AddRms<float>(registry, "wrong.swallows_nan", Rms::kSwallowsNan);
  AddRms<float>(registry, "wrong.no_rows", Rms::kDividesByRows);

  AddLayer<float>(registry, "right.two_pass", Layer::kTwoPass);
  AddLayer<float>(registry, "right.welford", Layer::kWelford);
  AddLayer<f16>(registry, "right.welford", Layer::kWelford);
  AddLayer<float>(registry, "right.folded_mean", Layer::kFolded, Order::kLanes);
  AddLayer<bf16>(registry, "right.rounds_each_step", Layer::kUnfused, Order::kDouble);
  AddLayer<float>(registry, "wrong.one_pass_variance", Layer::kOnePass, Order::kPairwise);
  AddLayer<bf16>(registry, "wrong.unbiased_variance", Layer::kUnbiased);
  AddLayer<bf16>(registry, "wrong.padded_lanes", Layer::kPaddedLanes);
  AddLayer<f16>(registry, "wrong.no_bias_in_wide_tail", Layer::kNoBiasInTail);
}

}  // namespace assay::test
