#include <algorithm>
#include <cmath>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

// How each type of code or scale is stored. `Store` returns the value as it was rounded.
template <class T>
struct Storage;
template <>
struct Storage<float> {
  static float Store(float value, float* data, int64_t i) { return data[i] = value; }
};
template <>
struct Storage<f8e8m0> {
  static float Store(float power, f8e8m0* data, int64_t i) {
    data[i].bits = static_cast<uint8_t>(std::clamp(std::ilogb(power), -127, 127) + 127);
    return ToFloat(data[i]);
  }
};
template <>
struct Storage<f8e4m3> {
  static constexpr float kLowest = -448;
  static constexpr float kHighest = 448;
  static float Store(float value, f8e4m3* data, int64_t i) {
    return ToFloat(data[i] = ToE4M3(value));
  }
};
template <>
struct Storage<int8_t> {
  static constexpr float kLowest = -128;
  static constexpr float kHighest = 127;
  static float Store(float value, int8_t* data, int64_t i) {
    return data[i] = static_cast<int8_t>(std::clamp(std::nearbyint(value), kLowest, kHighest));
  }
};
template <>
struct Storage<f4e2m1> {
  static constexpr float kLowest = -6;
  static constexpr float kHighest = 6;
  static float Store(float value, f4e2m1* data, int64_t i) {
    data[i / 2].bits = i % 2 == 0 ? ToE2M1(value) : data[i / 2].bits | ToE2M1(value) << 4;
    return Unpack(data, i);
  }
};

float ChooseScale(const std::string& rule, bool powers_only, float size, float codes) {
  if (size == 0) return 0;
  const float ratio = size / codes;
  if (rule == "ocp") return std::ldexp(1.0F, std::ilogb(size) - std::ilogb(codes));
  const float below = std::ldexp(1.0F, std::ilogb(ratio));
  if (rule == "down") return below;
  return (rule == "up" || powers_only) && below < ratio ? 2 * below : ratio;
}

template <class T, class Code, class Scale>
Status QuantizeKernel(Cpu& /*cpu*/, const Quantize& op, In<T> x,
                      std::optional<In<float>> given_scale, std::optional<In<float>> global_scale,
                      Out<Code> q, Out<Scale> scale, std::optional<Out<int32_t>> zero_point) {
  using Codes = Storage<Code>;
  const int64_t width = op.per_tensor ? x.size() : x.dim(-1);
  const int64_t step = op.block > 0 ? op.block : width;
  const int64_t blocks = (width + step - 1) / step;
  const int64_t count = x.size() / width * blocks;
  const float factor = global_scale ? *global_scale->data() : 1;
  std::fill_n(scale.data(), scale.size(), Scale{});
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = i / blocks;
    const int64_t column = i % blocks;
    const int64_t first = row * width + column * step;
    const int64_t end = std::min(first + step, (row + 1) * width);
    const int64_t tile = row / 128 * ((blocks + 3) / 4) + column / 4;
    const int64_t place =
        op.swizzled ? 512 * tile + 16 * (row % 32) + 4 * (row % 128 / 32) + column % 4 : i;
    const auto [least, most] = std::minmax_element(x.data() + first, x.data() + end);
    const float size = factor * (zero_point ? *most - *least : std::max<float>(-*least, *most));
    const float codes = Codes::kHighest - (zero_point ? Codes::kLowest : 0);
    const float own =
        given_scale ? given_scale->data()[place]
                    : Storage<Scale>::Store(
                          ChooseScale(op.scale_rule, std::is_same_v<Scale, f8e8m0>, size, codes),
                          scale.data(), place);
    const float zero = zero_point && size > 0 && own > 0
                           ? std::nearbyint(Codes::kLowest - factor * *least / own)
                           : 0;
    if (zero_point) zero_point->data()[place] = static_cast<int32_t>(zero);
    for (int64_t k = first; k < end; ++k)
      Codes::Store(own > 0 ? factor * x.data()[k] / own + zero : 0, q.data(), k);
  }
  return Ok();
}

}  // namespace

void AddQuantize(Registry& registry) {
  registry.Add("eigen", QuantizeKernel<float, f8e4m3, float>);
  registry.Add("eigen", QuantizeKernel<f16, f8e4m3, float>);
  registry.Add("eigen", QuantizeKernel<bf16, f8e4m3, float>);
  registry.Add("eigen", QuantizeKernel<bf16, int8_t, float>);
  registry.Add("eigen", QuantizeKernel<bf16, f4e2m1, f8e8m0>);  // MXFP4
  registry.Add("eigen", QuantizeKernel<bf16, f4e2m1, f8e4m3>);  // NVFP4
}

}  // namespace assay::eigen
