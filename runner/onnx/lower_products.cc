// Matrix products, and the attention and rotation that the file has as single nodes.
#include <cmath>

#include "runner/onnx/lower.h"

namespace assay::importer {
namespace {

Dims Joined(Dims front, const Dims& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

ValueId MatMul(Call& c) {
  Builder& b = c.b;
  const ValueId left = c.InOfRank(0, 1);
  const ValueId right = c.InOfRank(1, 1);
  const Dims l = Padded(b.dims(left), 2);
  const Dims r = b.rank(right) == 1 ? Joined(b.dims(right), {1}) : b.dims(right);
  const int64_t m = l.end()[-2];
  const int64_t k = l.back();
  const int64_t n = r.back();
  Require(r.end()[-2] == k, "cannot multiply {} by {}", Text(b.dims(left)), Text(b.dims(right)));
  const Dims right_batch(r.begin(), r.end() - 2);
  const Dims batch = Broadcast({l.begin(), l.end() - 2}, right_batch);
  ValueId product = kAbsent;
  if (k == 1 && b.IsConstant(left) && b.IsConstant(right)) {
    // As a map, the angles of a rotary embedding are folded before any type is narrowed.
    product = b.Map(kMul, {b.View(left, l), b.View(right, r)});
  } else if (b.rank(right) <= 2 || (Product(right_batch) == 1 && Product(batch) > 1)) {
    const int64_t rows = Product(l, 0, l.size() - 1);
    product = b.Op("matmul", {b.View(left, {rows, k}), b.View(right, {k, n})}, {rows, n});
  } else {
    product = b.Op("matmul",
                   {b.Expand(left, Joined(batch, {m, k})), b.Expand(right, Joined(batch, {k, n}))},
                   Joined(batch, {m, n}));
  }
  Dims result = batch;
  if (b.rank(left) > 1) result.push_back(m);
  if (b.rank(right) > 1) result.push_back(n);
  return b.View(product, result);
}

ValueId Gemm(Call& c) {
  c.Ignore({"broadcast"});
  const Dims a = c.b.dims(c.In(0));
  const Dims b = c.b.dims(c.In(1));
  const bool turn_a = c.Flag("transA");
  const bool turn_b = c.Flag("transB");
  c.Support(a.size() == 2, "a first input that is no matrix");
  Require(b.size() == 2 && a[turn_a ? 0 : 1] == b[turn_b ? 1 : 0], "cannot multiply {} by {}",
          Text(a), Text(b));
  const Dims result = {a[turn_a ? 1 : 0], b[turn_b ? 0 : 1]};
  ValueId bias = c.Optional(2);
  if (bias != kAbsent) {
    Require(Broadcast(c.b.dims(bias), result) == result, "expected a bias that broadcasts to {}",
            Text(result));
    bias = c.b.View(bias, Padded(c.b.dims(bias), 1));
  }
  return c.b.Op("gemm", {c.In(0), c.In(1), bias}, result,
                {{"transpose_a", turn_a},
                 {"transpose_b", turn_b},
                 {"alpha", c.Real("alpha", 1)},
                 {"beta", c.Real("beta", 1)}});
}

// An input of [B,H,S,D], or of [B,S,H·D] with H in an attribute, as [B,H,S,D] or [B,S,H,D].
ValueId Heads(Call& c, size_t input, const char* count, bool inside) {
  const ValueId x = c.In(input);
  const Dims dims = c.b.dims(x);
  const int64_t heads = c.Int(count, 0);
  if (dims.size() == 4) return inside ? c.b.MoveAxis(x, 1, 2) : x;
  Require(dims.size() == 3 && heads > 0, "expected 4 axes, or 3 and `{}`, found {}", count,
          Text(dims));
  const ValueId split = c.b.View(x, {dims[0], dims[1], heads, dims[2] / heads});
  return inside ? split : c.b.MoveAxis(split, 1, 2);
}

// The reverse, for a result that takes the form of the first input.
ValueId AsGiven(Call& c, ValueId y, bool inside) {
  const bool flat = c.b.rank(c.In(0)) == 3;
  if (flat != inside) y = c.b.MoveAxis(y, 1, 2);
  const Dims dims = c.b.dims(y);
  return flat ? c.b.View(y, {dims[0], dims[1], dims[2] * dims[3]}) : y;
}

ValueId MaskAsBias(Call& c, const Dims& scores) {
  Builder& b = c.b;
  ValueId mask = c.Optional(3);
  if (mask == kAbsent) return mask;
  const ValueId q = c.In(0);
  const Dims dims = Padded(b.dims(mask), 4);
  c.Support(dims.back() == scores.back() || c.opset() < 24, "a mask that is shorter than the keys");
  Require(Broadcast(dims, scores) == scores, "expected a mask that broadcasts to {}, found {}",
          Text(scores), Text(dims));
  if (&b.dtype(mask) == &Bool())
    mask = b.Map(kSelect, {mask, b.Scalar(q, 0), b.Scalar(q, -HUGE_VAL)});
  return b.View(b.Cast(mask, b.dtype(q)), dims);
}

ValueId Attention(Call& c) {
  Builder& b = c.b;
  c.Ignore({"softmax_precision", "qk_matmul_output_mode"});
  c.Support(c.Real("softcap", 0) == 0, "softcap");
  const bool past = c.Optional(4) != kAbsent;
  const bool inside = b.rank(c.In(0)) == 3 && !past && !c.Wants(1) && !c.Wants(2);
  const ValueId query = Heads(c, 0, "q_num_heads", inside);
  const auto with_past = [&](size_t input) {
    ValueId all = Heads(c, input, "kv_num_heads", inside);
    if (past) all = b.Concat({c.InOfRank(input + 3, 4), all}, 2);
    c.Out(input, all);
    return all;
  };
  const ValueId keys = with_past(1);
  const ValueId values = with_past(2);
  const Dims q = b.dims(query);
  const Dims k = b.dims(keys);
  const Dims v = b.dims(values);
  const int head = inside ? 2 : 1;
  const int place = 3 - head;
  Require(
      k == Dims{q[0], v[1], v[2], q[3]} && v[0] == q[0] && Product(k) > 0 && q[head] % k[head] == 0,
      "expected queries, keys and values that fit, found {}, {} and {}", Text(q), Text(k), Text(v));
  const bool causal = c.Flag("is_causal");
  c.Support(!causal || !past || b.dims(c.In(4))[2] + q[place] == k[place],
            "is_causal, a past, and not as many new keys as queries");
  const double scale = c.Real("scale", 0);
  c.Support(c.Find("scale") == nullptr || (scale > 0 && std::isfinite(scale)),
            "a scale that is not positive");
  const ValueId bias = MaskAsBias(c, {q[0], q[head], q[place], k[place]});
  ValueId y = b.Op("attention", {query, keys, values, bias, kAbsent}, {q[0], q[1], q[2], v[3]},
                   {{"scale", scale},
                    {"causal", causal},
                    {"align_end", causal && past},
                    {"heads_inside", inside}});
  // For a query that sees no key, a kernel may give NaN.
  if (bias != kAbsent) y = b.ZeroForNaN(y);
  return AsGiven(c, y, inside);
}

ValueId RotaryEmbedding(Call& c) {
  Builder& b = c.b;
  const ValueId x = Heads(c, 0, "num_heads", true);
  const Dims d = b.dims(x);
  const int64_t given = c.Int("rotary_embedding_dim", 0);
  const int64_t turned = given == 0 ? d[3] : given;
  Require(turned > 0 && turned <= d[3] && turned % 2 == 0,
          "cannot turn {} of a head's {} elements in pairs", turned, d[3]);
  // Each batch may have its own positions, so all are laid end to end.
  const auto table = [&](size_t input) {
    ValueId rows = c.InOfRank(input, 2);
    rows = b.Slice(rows, b.rank(rows) - 1, 0, turned / 2);
    if (c.Optional(3) != kAbsent) rows = b.Gather(rows, c.In(3), 0);
    return b.View(b.Expand(rows, {d[0], d[1], turned / 2}), {d[0] * d[1], turned / 2});
  };
  const Dims joined = {1, d[0] * d[1], d[2], d[3]};
  const ValueId y = b.Op("rope", {b.View(x, joined), table(1), table(2), kAbsent}, joined,
                         {{"interleaved", c.Flag("interleaved")}});
  return AsGiven(c, b.View(y, d), true);
}

}  // namespace

std::span<const Lowering> ProductLowerings() {
  static constexpr Lowering kAll[] = {
      {"Attention", Attention},
      {"Gemm", Gemm},
      {"MatMul", MatMul},
      {"RotaryEmbedding", RotaryEmbedding},
  };
  return kAll;
}

}  // namespace assay::importer
