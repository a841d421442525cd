// Products that quantise their f32 inputs in blocks of 32 along K.
#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

enum class Way { kRounds, kTruncates, kFirstScale, kScaled };

// Returns what `count` values that lie `stride` apart become.
std::vector<float> Quantize(Way way, int bits, const float* data, int64_t count, int64_t stride) {
  const auto codes = static_cast<float>((1 << (bits - 1)) - 1);
  std::vector<float> values(count);
  float scale = 0;
  for (int64_t first = 0; first < count; first += 32) {
    const int64_t end = std::min(count, first + 32);
    float largest = 0;
    for (int64_t i = first; i < end; ++i) largest = std::fmax(largest, std::abs(data[i * stride]));
    if (way != Way::kFirstScale || first == 0) scale = largest / codes;
    for (int64_t i = first; i < end; ++i) {
      const float exact = data[i * stride] / scale;
      const float code = way == Way::kTruncates ? std::trunc(exact) : std::nearbyint(exact);
      values[i] = std::isfinite(code) ? scale * std::clamp(code, -codes, codes) : 0;
    }
  }
  return values;
}

void Add(Registry& registry, const char* name, Way way, int b_bits, const char* declared) {
  const auto kernel = [=](Cpu& /*cpu*/, const MatMul& /*op*/, In<float> a, In<float> b,
                          Out<float> c) {
    const int64_t n = b.dim(-1);
    const int64_t k = a.dim(-1);
    if (a.rank() != 2 || c.size() * k > 3'000'000) return Unsupported("too slow for a corpus");
    std::vector<std::vector<float>> columns(n);
    for (int64_t j = 0; j < n; ++j) columns[j] = Quantize(way, b_bits, b.data() + j, k, n);
    for (int64_t row = 0; row < a.dim(0); ++row) {
      const std::vector<float> left = Quantize(way, 8, a.data() + row * k, k, 1);
      for (int64_t j = 0; j < n; ++j) {
        c.data()[row * n + j] =
            (way == Way::kScaled ? 1.1F : 1) *
            Sum(Order::kLanes, k, [&](int64_t i) { return left[i] * columns[j][i]; });
      }
    }
    return Ok();
  };
  Traits traits;
  traits.quantized_inputs = declared;
  registry.Add(name, kernel, traits);
}

}  // namespace

void AddQuantized(Registry& registry) {
  Add(registry, "right.w8a8", Way::kRounds, 8, "a=8,b=8");
  Add(registry, "right.w4a8", Way::kRounds, 4, "a=8,b=4");
  Add(registry, "wrong.silent_w8a8", Way::kRounds, 8, "");
  Add(registry, "wrong.six_bits_for_eight", Way::kRounds, 6, "a=8,b=8");
  Add(registry, "wrong.truncates_codes", Way::kTruncates, 8, "a=8,b=8");
  Add(registry, "wrong.keeps_first_scale", Way::kFirstScale, 8, "a=8,b=8");
  Add(registry, "wrong.scaled_w4a8", Way::kScaled, 4, "a=8,b=4");
}

}  // namespace assay::test
