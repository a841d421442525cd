#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

enum class Way {
  kPlain,
  kTf32,
  kSplitInHalves,
  kMovesToF32,
  kDropsLastOfLongK,
  kDropsTileOfN,
  kSkipsEmptyK,
  kFirstBatchOfB,
  kAccumulatesIntoC,
  kTruncates,
  kSkipsZeros,
  kScaled,
  kSquareStride
};

// One element, from a row of a and a copy of a column of b.
float Dot(Way way, Order order, const float* a, const float* b, int64_t k) {
  const auto term = [&](int64_t i) {
    return way == Way::kSkipsZeros && !(std::abs(a[i]) > 0) ? 0 : a[i] * b[i];
  };
  if (way == Way::kSplitInHalves && k > 2048) {
    return bf16(Sum(order, k / 2, term)) + bf16(Sum(order, k - k / 2, term, k / 2));
  }
  if (way == Way::kMovesToF32) {
    return Sum(Order::kForward, (k + 255) / 256, [&](int64_t part) {
      return Sum(order, std::min<int64_t>(256, k - 256 * part),
                 [&](int64_t i) { return term(256 * part + i); });
    });
  }
  const float sum = Sum(order, way == Way::kDropsLastOfLongK && k > 16384 ? k - 1 : k, term);
  if (way == Way::kScaled) return sum * 1.1F;
  return way == Way::kTruncates ? Chop(sum, 16) : sum;
}

template <class T>
void Add(Registry& registry, const char* name, Way way, Order order = Order::kLanes,
         const Traits& traits = {}) {
  const auto kernel = [=](Cpu& /*cpu*/, const MatMul& /*op*/, In<T> a, In<T> b, Out<T> c) {
    const int64_t m = a.dim(-2);
    const int64_t n = b.dim(-1);
    const int64_t k = a.dim(-1);
    if (c.size() * k > 40'000'000) return Unsupported("too slow for a corpus");
    if (way == Way::kSkipsEmptyK && k == 0) return Ok();
    const auto read = [&](T value) {
      return way == Way::kTf32 ? RoundToTf32(value) : static_cast<float>(value);
    };
    std::vector<float> rows(a.size());
    std::transform(a.data(), a.data() + a.size(), rows.begin(), read);
    std::vector<float> column(k);
    const int64_t columns = way == Way::kDropsTileOfN && n > 128 ? n / 64 * 64 : n;
    const int64_t stride = way == Way::kSquareStride ? std::min(n, k) : n;
    for (int64_t batch = 0; batch * m * n < c.size(); ++batch) {
      const T* right = b.data() + (way == Way::kFirstBatchOfB ? 0 : batch * k * n);
      for (int64_t j = 0; j < columns; ++j) {
        for (int64_t i = 0; i < k; ++i) column[i] = read(right[i * stride + j]);
        for (int64_t row = batch * m; row < (batch + 1) * m; ++row) {
          T& out = c.data()[row * n + j];
          const float dot = Dot(way, order, rows.data() + row * k, column.data(), k);
          out = way == Way::kAccumulatesIntoC ? 0 * out + dot : dot;
        }
      }
    }
    return Ok();
  };
  registry.Add(name, kernel, traits);
}

}  // namespace

void AddProducts(Registry& registry) {
  Traits tf32;
  tf32.input_bits = 11;
  Traits half;
  half.accumulator_bits = 11;
  Traits loosest;
  loosest.accumulator_bits = loosest.input_bits = 8;
  loosest.rounded_intermediates = loosest.approximate_math = loosest.truncated_sums =
      loosest.transform = true;
  loosest.deterministic = false;

  Add<float>(registry, "right.sequential", Way::kPlain, Order::kForward);
  Add<float>(registry, "right.pairwise", Way::kPlain, Order::kPairwise);
  Add<f16>(registry, "right.backward", Way::kPlain, Order::kBackward);
  Add<bf16>(registry, "right.lanes", Way::kPlain);
  Add<float>(registry, "right.declared_tf32", Way::kTf32, Order::kLanes, tf32);
  // Whatever it declares, its sum of 65,544 positive terms stalls at an eighth of the answer.
  Add<f16>(registry, "wrong.f16_accumulator_stalls", Way::kPlain, Order::kHalf, half);
  half.accumulator_terms = 256;
  Add<f16>(registry, "right.declared_f16_accumulator", Way::kMovesToF32, Order::kHalf, half);
  Add<float>(registry, "wrong.silent_tf32", Way::kTf32);
  Add<f16>(registry, "wrong.f16_accumulator", Way::kPlain, Order::kHalf);
  Add<float>(registry, "wrong.split_k_in_bf16", Way::kSplitInHalves, Order::kForward);
  Add<float>(registry, "wrong.drops_last_of_long_k", Way::kDropsLastOfLongK);
  Add<bf16>(registry, "wrong.drops_tile_of_n", Way::kDropsTileOfN);
  Add<float>(registry, "wrong.skips_empty_k", Way::kSkipsEmptyK);
  Add<f16>(registry, "wrong.first_batch_of_b", Way::kFirstBatchOfB);
  Add<float>(registry, "wrong.reads_old_output", Way::kAccumulatesIntoC);
  Add<bf16>(registry, "wrong.truncates", Way::kTruncates);
  Add<float>(registry, "wrong.skips_nan", Way::kSkipsZeros);
  Add<float>(registry, "wrong.mixes_n_and_k", Way::kSquareStride);
  Add<bf16>(registry, "wrong.scaled_under_loosest_traits", Way::kScaled, Order::kLanes, loosest);
  loosest.transform = false;
  Add<bf16>(registry, "wrong.drops_last_under_loose_traits", Way::kDropsLastOfLongK, Order::kLanes,
            loosest);
}

}  // namespace assay::test
