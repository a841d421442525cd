#include <algorithm>
#include <cmath>

#include "kernels/eigen/backend.h"
#include "kernels/eigen/product.h"
#include "kernels/eigen/scores.h"

namespace assay::eigen {
namespace {

// The row of a cache that holds one head of a slot, counted through all pages.
template <class Cache>
int64_t CacheRow(const Cache& cache, bool heads_outside, int64_t slot, int64_t head) {
  if (!heads_outside) return slot * cache.dim(2) + head;
  return (slot / cache.dim(2) * cache.dim(1) + head) * cache.dim(2) + slot % cache.dim(2);
}

float HeadScale(const Source& scale, int64_t head) {
  return scale.present() ? scale.data()[head % scale.size()] : 1;
}

void PagedAttentionKernel(const PagedAttention& op, Source q, Source k_cache, Source v_cache,
                          Indices<int32_t> page_table, Indices<int32_t> kv_lengths,
                          Indices<int32_t> q_offsets, Source k_scale, Source v_scale, Source sinks,
                          Target y, Target lse) {
  const int64_t heads = q.dim(1);
  const int64_t key_heads = k_cache.dim(op.heads_outside ? 1 : 2);
  const int64_t page = k_cache.dim(op.heads_outside ? 2 : 1);
  const int64_t group = heads / key_heads;
  for (int64_t pair = 0; pair < kv_lengths.size() * key_heads; ++pair) {
    const int64_t b = pair / key_heads;
    const int64_t g = pair % key_heads;
    const int64_t count = kv_lengths.data()[b];
    Matrix keys(count, q.dim(2));
    Matrix values(count, y.dim(2));
    for (int64_t key = 0; key < count; ++key) {
      const int64_t slot =
          page_table.data()[b * page_table.dim(1) + key / page] * page + key % page;
      const int64_t row = CacheRow(k_cache, op.heads_outside, slot, g);
      keys.row(key) = HeadScale(k_scale, g) * Row(k_cache, row);
      values.row(key) =
          HeadScale(v_scale, g) * Row(op.latent > 0 ? k_cache : v_cache, row).head(y.dim(2));
    }
    Matrix scores(group, count);
    for (int64_t token = q_offsets.data()[b]; token < q_offsets.data()[b + 1]; ++token) {
      const int64_t first = token * heads + g * group;
      MultiplyTransposed(FactorAt(Row(q, first).data(), group, q.dim(2)), FactorOf(keys),
                         ProductOf(scores));
      for (int64_t i = 0; i < group; ++i) {
        const ArrayOf<float> row(scores.data() + i * count, count);
        ScaleAndCap(op, q.dim(2), row);
        Mask(op, token - q_offsets.data()[b + 1] + count, row);
        const float log_sum =
            Normalise(row, sinks.present() ? sinks.data()[g * group + i] : kMasked);
        if (lse.present()) lse.data()[first + i] = log_sum * LseUnit(op.base2_lse);
      }
      Multiply(FactorOf(scores), FactorOf(values),
               ProductAt(Row(y, first).data(), group, y.dim(2)));
    }
  }
}

void MergeAttentionKernel(const MergeAttention& op, Source y_parts, Source lse_parts, Target y,
                          Target lse) {
  const int64_t rows = y.rows();
  Eigen::ArrayXf weights(y_parts.dim(0));
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t part = 0; part < weights.size(); ++part) {
      const float given = lse_parts.data()[part * rows + row];
      weights[part] = std::isinf(given) ? kMasked : given / LseUnit(op.base2_lse);
    }
    const float log_sum = Normalise({weights.data(), weights.size()}, kMasked);
    if (lse.present()) lse.data()[row] = log_sum * LseUnit(op.base2_lse);
    Row(y, row).setZero();
    for (int64_t part = 0; part < weights.size(); ++part)
      Row(y, row) += weights[part] * Row(y_parts, part * rows + row);
  }
}

// Widening a whole cache would cost far more than the write.
template <class T, class Stored>
Status CacheWriteKernel(Cpu& /*cpu*/, const CacheWrite& op, In<T> k, In<T> v, In<int64_t> slots,
                        In<Stored> /*k_cache*/, In<Stored> /*v_cache*/,
                        std::optional<In<float>> k_scale, std::optional<In<float>> v_scale,
                        Out<Stored> new_k_cache, Out<Stored> new_v_cache) {
  const auto write = [&](In<T> tokens, const AssayTensor& scales, Out<Stored> cache) {
    const int64_t width = tokens.dim(2);
    for (int64_t row = 0; row < tokens.rows(); ++row) {
      const int64_t slot = slots.data()[row / tokens.dim(1)];
      const int64_t head = row % tokens.dim(1);
      if (slot < 0) continue;
      const float scale = HeadScale(Source(scales), head);
      const T* from = tokens.data() + row * width;
      std::transform(from, from + width,
                     cache.data() + CacheRow(cache, op.heads_outside, slot, head) * width,
                     [&](float value) {
                       if constexpr (std::is_same_v<Stored, f8e4m3>) {
                         return ToE4M3(value / scale);
                       } else {
                         return Stored(value / scale);
                       }
                     });
    }
  };
  write(k, TensorOf(k_scale), new_k_cache);
  write(v, TensorOf(v_scale), new_v_cache);
  return Ok();
}

}  // namespace

void AddPagedAttention(Registry& registry) {
  AddKernel<PagedAttention, PagedAttentionKernel>(registry);
  AddTyped<PagedAttention, PagedAttentionKernel, Types<bf16, As<f8e4m3, 1, 2>>>(registry);
  AddKernel<MergeAttention, MergeAttentionKernel>(registry);
  registry.Add("eigen", CacheWriteKernel<float, float>);
  registry.Add("eigen", CacheWriteKernel<f16, f16>);
  registry.Add("eigen", CacheWriteKernel<bf16, bf16>);
  registry.Add("eigen", CacheWriteKernel<bf16, f8e4m3>);
}

}  // namespace assay::eigen
