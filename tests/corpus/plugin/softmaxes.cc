#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

enum class Way {
  kThreePass,
  kOnline,
  kLogSumExp,
  kBaseTwo,
  kStoresExponentials,
  kZerosWhenMasked,
  kNoMaximum,
  kMaximumFromZero,
  kMaximumFromFloor,
  kMaximumSkipsTail,
  kNoRescale,
  kOnlineMaskedStart,
  kPaddedSum
};

struct Denominator {
  float max = -INFINITY;
  float sum = 0;
};

template <class T>
Denominator Online(Way way, const T* x, int64_t width) {
  Denominator row;
  for (int64_t first = 0; first < width; first += 128) {
    const int64_t end = std::min(width, first + 128);
    float max = row.max;
    for (int64_t i = first; i < end; ++i) max = std::isnan(x[i]) ? NAN : std::max<float>(max, x[i]);
    if (max == -INFINITY && way != Way::kOnlineMaskedStart) continue;
    if (way != Way::kNoRescale) row.sum *= std::exp(row.max - max);
    row.max = max;
    for (int64_t i = first; i < end; ++i) row.sum += std::exp(x[i] - max);
  }
  return row;
}

float Exponential(Way way, float x, float max) {
  constexpr float kLog2E = 1.44269504F;
  return way == Way::kBaseTwo ? std::exp2(x * kLog2E - max * kLog2E) : std::exp(x - max);
}

template <class T>
Denominator TwoPasses(Way way, Order order, const T* x, int64_t width) {
  Denominator row;
  if (way == Way::kNoMaximum || way == Way::kMaximumFromZero) row.max = 0;
  if (way == Way::kMaximumFromFloor) row.max = -65504;
  const int64_t searched = way == Way::kMaximumSkipsTail && width > 16 ? width / 16 * 16 : width;
  for (int64_t i = 0; i < searched && way != Way::kNoMaximum; ++i)
    row.max = std::fmax(row.max, x[i]);
  row.sum =
      Sum(order, way == Way::kPaddedSum ? (width + 3) / 4 * 4 : width, [&](int64_t i) -> float {
        const float term = Exponential(way, i < width ? static_cast<float>(x[i]) : 0, row.max);
        return way == Way::kStoresExponentials ? static_cast<float>(T(term)) : term;
      });
  return row;
}

template <class T>
void Add(Registry& registry, const char* name, Way way, Order order = Order::kForward) {
  const bool online =
      way == Way::kOnline || way == Way::kNoRescale || way == Way::kOnlineMaskedStart;
  registry.Add(name, [=](Cpu& cpu, const Softmax& /*op*/, In<T> x, Out<T> y) {
    const int64_t width = x.dim(-1);
    cpu.ParallelFor(x.rows(), [&](int64_t row) {
      const T* in = x.data() + row * width;
      const auto [max, sum] = online ? Online(way, in, width) : TwoPasses(way, order, in, width);
      const float log_sum = max + std::log(sum);
      for (int64_t i = 0; i < width; ++i) {
        float value = Exponential(way, in[i], max);
        if (way == Way::kStoresExponentials) value = T(value);
        value = way == Way::kLogSumExp ? std::exp(in[i] - log_sum) : value * (1 / sum);
        y.data()[row * width + i] = way == Way::kZerosWhenMasked && max == -INFINITY ? 0 : value;
      }
    });
    return Ok();
  });
}

}  // namespace

void AddSoftmaxes(Registry& registry) {
  Add<float>(registry, "right.three_pass", Way::kThreePass);
  Add<float>(registry, "right.online", Way::kOnline);
  Add<float>(registry, "right.log_sum_exp", Way::kLogSumExp, Order::kPairwise);
  Add<float>(registry, "right.base_two", Way::kBaseTwo, Order::kLanes);
  Add<f16>(registry, "right.stores_exponentials", Way::kStoresExponentials);
  Add<bf16>(registry, "right.zeros_when_masked", Way::kZerosWhenMasked);
  Add<bf16>(registry, "wrong.no_maximum", Way::kNoMaximum);
  Add<f16>(registry, "wrong.maximum_from_zero", Way::kMaximumFromZero);
  Add<float>(registry, "wrong.maximum_from_a_floor", Way::kMaximumFromFloor);
  Add<float>(registry, "wrong.maximum_skips_tail", Way::kMaximumSkipsTail);
  Add<bf16>(registry, "wrong.no_rescale", Way::kNoRescale);
  Add<float>(registry, "wrong.masked_start", Way::kOnlineMaskedStart);
  Add<bf16>(registry, "wrong.padded_sum", Way::kPaddedSum);
  Add<f16>(registry, "wrong.f16_sum", Way::kThreePass, Order::kHalf);
}

}  // namespace assay::test
