// Quantisation, in two steps. The first finds each block's scale. The second makes the codes, and
// takes x as one flat array, since two 4-bit codes in a byte may belong to different rows.
#include <algorithm>

#include "kernels/cuda/rows.cuh"

namespace assay::cuda_backend {
namespace {

// Under per_tensor, x is first reduced to the extremes of pieces this long, so that many blocks of
// threads share the work.
constexpr int64_t kPiece = 8192;

// The range of a type of code, and the bits of the nearest one.
template <class Code>
struct Codes;
template <>
struct Codes<f8e4m3> {
  static constexpr int kBits = 8;
  static constexpr float kLowest = -448;
  static constexpr float kHighest = 448;
  __device__ static uint8_t Nearest(float value) { return ToE4M3(value).bits; }
};
template <>
struct Codes<int8_t> {
  static constexpr int kBits = 8;
  static constexpr float kLowest = -128;
  static constexpr float kHighest = 127;
  __device__ static uint8_t Nearest(float value) {
    return static_cast<uint8_t>(max(-128, min(__float2int_rn(value), 127)));
  }
};
template <>
struct Codes<f4e2m1> {
  static constexpr int kBits = 4;
  static constexpr float kLowest = -6;
  static constexpr float kHighest = 6;
  __device__ static uint8_t Nearest(float value) { return ToE2M1(value); }
};

__device__ void StoreScale(float value, float& to) { to = value; }
__device__ void StoreScale(float value, f8e4m3& to) { to = ToE4M3(value); }
// `power` is a power of two, or zero. Both types store its exponent alike.
__device__ void StoreScale(float power, f8e8m0& to) {
  to.bits = static_cast<uint8_t>(min(__float_as_uint(power) >> 23U, 254U));
}

// How x is cut into the blocks that share a scale.
struct Blocks {
  // Of a block's scale and zero point.
  __device__ int64_t Place(int64_t row, int64_t block) const {
    if (!swizzled) return row * per_row + block;
    const int64_t tile = row / 128 * CeilDiv(per_row, 4) + block / 4;
    return 512 * tile + 16 * (row % 32) + 4 * (row % 128 / 32) + block % 4;
  }
  // The last block of a row may be shorter.
  __device__ int64_t Length(int64_t block) const { return min(step, width - block * step); }

  int64_t width;
  int64_t step;
  int64_t per_row;
  bool swizzled;
};

Blocks Cut(int64_t width, int64_t step, bool swizzled = false) {
  return {width, std::min(step, width), CeilDiv(width, step), swizzled};
}

enum class Rule { kRatio, kUp, kDown, kOcp };

__device__ float PowerBelow(float value) { return value > 0 ? ldexpf(1, ilogbf(value)) : 0; }

// The scale that fits `size` into `codes`, before it is rounded to its type.
__device__ float ScaleFor(Rule rule, float size, float codes) {
  const float ratio = size / codes;
  if (rule == Rule::kRatio) return ratio;
  if (rule == Rule::kOcp) return PowerBelow(size) / PowerBelow(codes);
  const float below = PowerBelow(ratio);
  return rule == Rule::kUp && below < ratio ? 2 * below : below;
}

template <class Scale>
struct Scaling {
  __device__ float Factor() const { return global == nullptr ? 1 : *global; }

  // Sets the scale and the zero point of a block with these extremes.
  __device__ void Choose(int64_t place, float least, float most) const {
    const bool shifted = zero_points != nullptr;
    const float size = Factor() * (shifted ? most - least : fmaxf(-least, most));
    Scale scale;
    StoreScale(ScaleFor(rule, fabsf(size), shifted ? highest - lowest : highest), scale);
    scales[place] = scale;
    if (!shifted) return;
    const bool has_range = size > 0 && AsFloat(scale) > 0;
    zero_points[place] = has_range ? __float2int_rn(lowest - Factor() * least / AsFloat(scale)) : 0;
  }

  const float* given;
  const float* global;
  Scale* scales;
  int32_t* zero_points;
  Rule rule;
  float lowest;  // Of the codes.
  float highest;
};

// Each of `rows` is a block of x. It gets its scale, or else its least and largest elements are
// left in `extremes`.
template <class T, class Scale>
__global__ void __launch_bounds__(kMaxRowThreads, 2)
    ScaleKernel(Rows rows, Blocks blocks, const T* x, Scaling<Scale> scaling, T* extremes) {
  StreamedRow<T> share(rows);
  int64_t row = share.index;
  const int64_t block = Peel(row, blocks.per_row);
  share.width = min(share.width, static_cast<int>(blocks.Length(block)));
  float least = Min::kStart;
  float most = Max::kStart;
  share.ForEachElement(x + row * blocks.width + block * blocks.step,
                       [&](float value, int /*column*/) {
                         least = fminf(least, value);
                         most = fmaxf(most, value);
                       });
  least = ReduceThreads<Min>(least, share.threads);
  most = ReduceThreads<Max>(most, share.threads);
  if (!share.Leads()) return;
  if (extremes == nullptr) {
    scaling.Choose(blocks.Place(row, block), least, most);
    return;
  }
  extremes[2 * share.index] = static_cast<T>(least);
  extremes[2 * share.index + 1] = static_cast<T>(most);
}

// A thread takes one pack of x, whose codes fill one word of 4 or 8 bytes.
template <class T, class Code, class Scale>
__global__ void CodeKernel(int64_t size, Blocks blocks, const T* x, Scaling<Scale> scaling,
                           uint8_t* q) {
  constexpr int kBits = Codes<Code>::kBits;
  using Word = std::conditional_t<kPack<T> * kBits == 64, uint64_t, uint32_t>;
  static_assert(8 * sizeof(Word) == kPack<T> * kBits);
  const int64_t first = ThreadId() * kPack<T>;
  if (first >= size) return;
  const int count = static_cast<int>(min(size - first, int64_t{kPack<T>}));
  const Floats<T> pack = Load(x + first, count);
  const float factor = scaling.Factor();

  int64_t row = first;
  int64_t block = Peel(row, blocks.width);
  int64_t offset = Peel(block, blocks.step);
  Word word = 0;
  // Once for each block that the pack has a part of, which is nearly always one.
  for (int begin = 0; begin < count; offset = 0) {
    const auto end = static_cast<int>(min(begin + blocks.Length(block) - offset, int64_t{count}));
    const int64_t place = blocks.Place(row, block);
    const float scale =
        scaling.given != nullptr ? scaling.given[place] : AsFloat(scaling.scales[place]);
    const auto zero =
        static_cast<float>(scaling.zero_points != nullptr ? scaling.zero_points[place] : 0);
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i) {
      if (i < begin || i >= end || scale == 0) continue;
      word |= Word{Codes<Code>::Nearest(factor * pack[i] / scale + zero)} << (i * kBits);
    }
    begin = end;
    if (++block == blocks.per_row) {
      block = 0;
      ++row;
    }
  }

  uint8_t* to = q + ThreadId() * sizeof word;
  if (count == kPack<T> && reinterpret_cast<uintptr_t>(to) % sizeof word == 0) {
    *reinterpret_cast<Word*>(to) = word;
    return;
  }
  for (int bit = 0; bit < count * kBits; bit += 8) to[bit / 8] = static_cast<uint8_t>(word >> bit);
}

Rule RuleOf(const Quantize& op, bool powers_only) {
  if (op.scale_rule == "ocp") return Rule::kOcp;
  if (op.scale_rule == "down") return Rule::kDown;
  return op.scale_rule == "up" || powers_only ? Rule::kUp : Rule::kRatio;
}

// An error shows when the call ends, as that of a launch does.
template <class T>
void Clear(const Cuda& cuda, Out<T> out) {
  if (out.size() > 0) cudaMemsetAsync(out.data(), 0, out.size() * sizeof(T), cuda.stream());
}

template <class T, class Code, class Scale>
class Quantizer {
 public:
  Status Prepare(Planner& planner, Cuda& /*cuda*/, const Quantize& op, In<T> x,
                 std::optional<In<float>> given_scale, std::optional<In<float>> /*global_scale*/,
                 Out<Code> /*q*/, Out<Scale> /*scale*/,
                 std::optional<Out<int32_t>> /*zero_point*/) {
    if (op.per_tensor && !given_scale && x.size() > kPiece) {
      extremes_ = planner.Scratch<T>(2 * CeilDiv(x.size(), kPiece));
    }
    return Ok();
  }

  Status Run(Cuda& cuda, const Quantize& op, In<T> x, std::optional<In<float>> given_scale,
             std::optional<In<float>> global_scale, Out<Code> q, Out<Scale> scale,
             std::optional<Out<int32_t>> zero_point) {
    if (x.size() == 0) return Ok();
    const int64_t width = op.per_tensor ? x.size() : x.dim(-1);
    const Blocks blocks = Cut(width, op.block > 0 ? op.block : width, op.swizzled);
    const Scaling<Scale> scaling = {DataOrNull(given_scale),
                                    DataOrNull(global_scale),
                                    scale.data(),
                                    given_scale ? nullptr : DataOrNull(zero_point),
                                    RuleOf(op, std::is_same_v<Scale, f8e8m0>),
                                    Codes<Code>::kLowest,
                                    Codes<Code>::kHighest};
    if (op.swizzled) Clear(cuda, scale);
    if (op.swizzled && zero_point) Clear(cuda, *zero_point);
    if (!given_scale) {
      if (Status status = FindScales(cuda, x, blocks, scaling); !status.ok()) return status;
    }
    return LaunchThreads(CodeKernel<T, Code, Scale>, cuda, CeilDiv(x.size(), kPack<T>), x.size(),
                         blocks, x.data(), scaling, reinterpret_cast<uint8_t*>(q.data()));
  }

 private:
  Status FindScales(const Cuda& cuda, In<T> x, const Blocks& blocks,
                    const Scaling<Scale>& scaling) const {
    const auto launch = [&](int64_t rows, const Blocks& cut, const T* from, T* extremes) {
      return LaunchRows<T>(ScaleKernel<T, Scale>, cuda, rows * cut.per_row, cut.step, cut, from,
                           scaling, extremes);
    };
    if (extremes_ == nullptr) return launch(x.size() / blocks.width, blocks, x.data(), nullptr);
    const Blocks pieces = Cut(x.size(), kPiece);
    if (Status status = launch(1, pieces, x.data(), extremes_); !status.ok()) return status;
    return launch(1, Cut(2 * pieces.per_row, 2 * pieces.per_row), extremes_, nullptr);
  }

  T* extremes_ = nullptr;
};

template <class T>
using Fp8Quantizer = Quantizer<T, f8e4m3, float>;

}  // namespace

void AddQuantize(Registry& registry) {
  AddForEachType<Fp8Quantizer>(registry);
  registry.Add<Quantizer<__nv_bfloat16, int8_t, float>>("cuda", BackendTraits());
  registry.Add<Quantizer<__nv_bfloat16, f4e2m1, f8e8m0>>("cuda", BackendTraits());  // MXFP4
  registry.Add<Quantizer<__nv_bfloat16, f4e2m1, f8e4m3>>("cuda", BackendTraits());  // NVFP4
}

}  // namespace assay::cuda_backend
