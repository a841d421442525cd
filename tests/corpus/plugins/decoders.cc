// Faults of serving and training kernels that only rare cases show, and right kernels near a limit.
#include <assay/plugin.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

namespace {

using assay::bf16;
using assay::Cpu;
using assay::In;
using assay::Out;
using assay::Status;

// Decoding with sinks. As FlashAttention does, it rounds each weight before it meets its value.
template <bool kForgetsSink>
Status Decode(Cpu& /*cpu*/, const assay::PagedAttention& op, In<bf16> q, In<bf16> k_cache,
              In<bf16> v_cache, In<int32_t> table, In<int32_t> lengths, In<int32_t> /*offsets*/,
              std::optional<In<float>> k_scale, std::optional<In<float>> v_scale, In<float> sinks,
              Out<bf16> y) {
  if (k_scale || v_scale) return assay::Unsupported("no scales");
  const int64_t depth = q.dim(2);
  const int64_t page = k_cache.dim(1);
  for (int64_t row = 0; row < q.rows(); ++row) {
    const int64_t b = row / q.dim(1);
    const auto place = [&](int64_t key) {
      return (table.data()[b * table.dim(1) + key / page] * page + key % page) * depth;
    };
    std::vector<float> scores(lengths.data()[b]);
    const float sink = sinks.data()[row % q.dim(1)];
    float max = sink;
    for (size_t j = 0; j < scores.size(); ++j) {
      for (int64_t d = 0; d < depth; ++d)
        scores[j] += q.data()[row * depth + d] * k_cache.data()[place(j) + d] * op.Scale(depth);
      max = std::max(max, scores[j]);
    }
    float sum = kForgetsSink ? 0 : std::exp(sink - max);
    for (float& score : scores) sum += score = std::exp(score - max);
    for (int64_t d = 0; d < depth; ++d) {
      float total = 0;
      for (size_t j = 0; j < scores.size(); ++j)
        total += bf16(scores[j]) * v_cache.data()[place(j) + d];
      y.data()[row * depth + d] = total / sum;
    }
  }
  return assay::Ok();
}

// Takes the shape of v_scale from k_scale.
Status OneKindOfScale(Cpu& /*cpu*/, const assay::CacheWrite& op, In<float> k, In<float> v,
                      In<int64_t> slots, In<float> /*k_cache*/, In<float> /*v_cache*/,
                      In<float> k_scale, In<float> v_scale, Out<float> new_k_cache,
                      Out<float> new_v_cache) {
  if (op.heads_outside) return assay::Unsupported("heads must be inside");
  const auto write = [&](In<float> from, In<float> scale, Out<float> to) {
    const int64_t width = from.dim(1) * from.dim(2);
    for (int64_t i = 0; i < from.size(); ++i) {
      const int64_t head = i % width / from.dim(2) % std::min(k_scale.size(), scale.size());
      if (slots.data()[i / width] >= 0)
        to.data()[slots.data()[i / width] * width + i % width] =
            from.data()[i] / scale.data()[head];
    }
  };
  write(k, k_scale, new_k_cache);
  write(v, v_scale, new_v_cache);
  return assay::Ok();
}

// Each of 132 blocks keeps its share of dgain in a `Partial`.
template <class Partial>
Status NormBackward(Cpu& /*cpu*/, const assay::RmsNormBackward& op, In<bf16> x, In<bf16> gain,
                    In<float> rstd, In<bf16> dy, Out<bf16> dx, Out<bf16> dgain) {
  constexpr int64_t kBlocks = 132;
  const int64_t width = x.dim(-1);
  std::vector<Partial> shares(kBlocks * width, 0);
  for (int64_t row = 0; row < x.rows(); ++row) {
    const auto normed = [&](int64_t i) { return x.data()[row * width + i] * rstd.data()[row]; };
    const auto scaled = [&](int64_t i) {
      return dy.data()[row * width + i] * (gain.data()[i] + op.gain_offset);
    };
    float slope = 0;
    for (int64_t i = 0; i < width; ++i) slope += normed(i) * scaled(i) / static_cast<float>(width);
    for (int64_t i = 0; i < width; ++i) {
      dx.data()[row * width + i] = (scaled(i) - normed(i) * slope) * rstd.data()[row];
      Partial& share = shares[row % kBlocks * width + i];
      share = share + dy.data()[row * width + i] * bf16(normed(i));
    }
  }
  for (int64_t i = 0; i < width; ++i) {
    float sum = 0;
    for (int64_t block = 0; block < kBlocks; ++block) sum += shares[block * width + i];
    dgain.data()[i] = sum;
  }
  return assay::Ok();
}

Status ShortPositions(Cpu& /*cpu*/, const assay::ExtendedRope& op, In<float> x, In<float> cos,
                      In<float> sin, In<int64_t> positions, Out<float> y) {
  if (op.interleaved || x.dim(3) != 64 || cos.dim(1) != 32)
    return assay::Unsupported("only whole heads of 64, in halves");
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t angle = static_cast<uint16_t>(positions.data()[i / 64 / x.dim(2)]) * 32 + i % 32;
    y.data()[i] = x.data()[i] * cos.data()[angle] +
                  (i % 64 < 32 ? -x.data()[i + 32] : x.data()[i - 32]) * sin.data()[angle];
  }
  return assay::Ok();
}

Status Ones(Cpu& /*cpu*/, const assay::SelectiveScan& /*op*/, In<float> /*x*/, In<float> /*dt*/,
            In<float> /*a*/, In<float> /*b*/, In<float> /*c*/, Out<float> y) {
  std::fill_n(y.data(), y.size(), 1);
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.Add("rounds_weights", Decode<false>);
  registry.Add("forgets_sink", Decode<true>);
  registry.Add("one_kind_of_scale", OneKindOfScale);
  registry.Add("wide_shares", NormBackward<float>);
  registry.Add("narrow_shares", NormBackward<bf16>);
  registry.Add("short_positions", ShortPositions);
  registry.Add("ones", Ones);
}
