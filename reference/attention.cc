// Attention, for a few queries at a time, so that memory grows with the sequence and not its
// square.
//
// An error d in the score of key j moves y by p_j · d · (v_j - y), where p are the softmax's
// weights. Each error term is therefore a weighted sum of |v_j| + |y|.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "reference/attention_cases.h"
#include "reference/families.h"
#include "reference/product.h"
#include "reference/rounding.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

constexpr int64_t kQueriesAtOnce = 32;

// Where the rows of one head lie in q, k, v or y.
struct HeadRows {
  Factor Of(const double* data, int64_t width) const {
    return {data + first * width, count, width, step * width};
  }
  int64_t first;
  int64_t step;
  int64_t count;
};

// What is left of one query's scores.
struct Softmaxed {
  double max = -kInfinity;
  double sum = 0;
  double weight = 0;
  bool masked = true;
};

// Takes scores and their magnitudes. Leaves the weights p in `scores`, p times the size of the
// exponent's terms in `sizes`, and what a rounding of p is relative to in `rounded`.
Softmaxed Normalise(double* scores, double* sizes, double* rounded, int64_t count,
                    double smallest) {
  Softmaxed row;
  for (int64_t j = 0; j < count; ++j) {
    row.max = std::max(row.max, scores[j]);
    row.masked = row.masked && scores[j] == -kInfinity;
  }
  for (int64_t j = 0; j < count; ++j) {
    const bool hidden = scores[j] == -kInfinity;
    sizes[j] = hidden ? 0 : 1 + sizes[j] + (row.max - scores[j]);
    scores[j] = hidden ? 0 : std::exp(scores[j] - row.max);
    row.sum += scores[j];
  }
  for (int64_t j = 0; j < count; ++j) {
    if (!row.masked) scores[j] /= row.sum;
    rounded[j] = scores[j] > 0 ? std::max(scores[j], smallest) : 0;
    sizes[j] *= scores[j];
    row.weight += sizes[j];
  }
  return row;
}

struct AttentionDefinition : Attention {
  static constexpr const char* kShape = "BxHxGxLxSxD";
  static constexpr bool kRowRanges = true;

  // Turns [B,heads,sequence,·] into the stored order, and back.
  Shape Stored(Shape shape) const {
    if (heads_inside) std::swap(shape[1], shape[2]);
    return shape;
  }
  Shapes InputShapes(const Shape& dims) const {
    if (dims.size() != 7) RequireRank("the shape", dims, 6, "BxHxGxLxSxD or BxHxGxLxSxDxE");
    return {Stored({dims[0], dims[1], dims[3], dims[5]}),
            Stored({dims[0], dims[2], dims[4], dims[5]}),
            Stored({dims[0], dims[2], dims[4], dims.back()}),
            {dims[0], dims[1], dims[3], dims[4]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireFinite("scale", scale);
    for (size_t i = 0; i < 3; ++i) {
      RequireRank(kOperands[i].abi.name, in[i], 4,
                  heads_inside ? "[B,sequence,heads,depth]" : "[B,heads,sequence,depth]");
      RequireRows(kOperands[i].abi.name, in[i]);
    }
    const Shape q = Stored(in[0]);
    const Shape k = Stored(in[1]);
    RequireShape("k", in[1], Stored({q[0], k[1], k[2], q[3]}));
    RequireShape("v", in[2], Stored({q[0], k[1], k[2], in[2][3]}));
    Require(q[1] > 0 && k[1] > 0 && q[1] % k[1] == 0,
            "expected H to be a positive multiple of G, found H = " + std::to_string(q[1]) +
                " and G = " + std::to_string(k[1]));
    Require(k[2] > 0, "expected at least one key, found k" + Text(in[1]));
    if (!in[3].empty()) {
      RequireRank("bias", in[3], 4, "[B,H,L,S], with 1 on any axis that it repeats along");
      RequireBroadcast("bias", in[3], {q[0], q[1], q[2], k[2]});
    }
    return {Stored({q[0], q[1], q[2], in[2][3]}), {q[0], q[1], q[2]}};
  }
  // Counts the keys that a causal mask leaves.
  double Flops(const Shapes& in) const {
    const Shape q = Stored(in[0]);
    const double queries = q[2];
    const double keys = Stored(in[1])[2];
    const double side = std::min(queries, keys);
    const double beside = side * ((align_end ? keys : queries) - side);
    const double pairs = causal ? side * (side + 1) / 2 + beside : queries * keys;
    return 2 * pairs * q[0] * q[1] * (static_cast<double>(q[3]) + in[2][3]);
  }

  HeadRows Head(const Shape& stored, int64_t batch, int64_t head) const {
    if (heads_inside) return {batch * stored[1] * stored[2] + head, stored[2], stored[1]};
    return {(batch * stored[1] + head) * stored[2], 1, stored[2]};
  }
  int64_t LastKey(int64_t query, int64_t queries, int64_t keys) const {
    return causal ? std::min(keys - 1, query + (align_end ? keys - queries : 0)) : keys - 1;
  }

  // `sharp` gives scores in the hundreds, and `opposed` makes them all very negative.
  void MakeInputs(InputMaker& maker) const {
    const InputMaker::Tensor q = maker.input(0);
    const InputMaker::Tensor k = maker.input(1);
    const auto change = [](const InputMaker::Tensor& tensor, double (*function)(double)) {
      std::transform(tensor.data(), tensor.data() + tensor.size(), tensor.data(), function);
    };
    if (maker.recipe() == "one_key") AimQueries(maker, q, k);
    if (maker.recipe() == "sharp") change(q, [](double value) { return 48 * value; });
    if (maker.recipe() == "opposed") {
      change(q, [](double value) { return 32 * std::abs(value); });
      change(k, [](double value) { return -std::abs(value); });
    }
  }

  // Points each query at one key: in turn the last that it may see, the first, the first
  // that it may not see, and any. Losing or admitting that key then changes the whole answer.
  void AimQueries(const InputMaker& maker, const InputMaker::Tensor& q,
                  const InputMaker::Tensor& k) const {
    const Shape shape = Stored(q.shape());
    const int64_t group = shape[1] / Stored(k.shape())[1];
    const int64_t depth = q.width();
    for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
      const HeadRows queries = Head(q.shape(), head / shape[1], head % shape[1]);
      const HeadRows keys = Head(k.shape(), head / shape[1], head % shape[1] / group);
      for (int64_t i = 0; i < queries.count; ++i) {
        const int64_t row = queries.first + i * queries.step;
        const int64_t last = LastKey(i, queries.count, keys.count);
        const auto any = static_cast<int64_t>(maker.Random(row) % keys.count);
        const int64_t choices[] = {last, 0, last + 1, any};
        const int64_t key = std::clamp<int64_t>(choices[(head + i) % 4], 0, keys.count - 1);
        const double* aim = &k[(keys.first + key * keys.step) * depth];
        for (int64_t d = 0; d < depth; ++d) q[row * depth + d] = aim[d] < 0 ? -8 : 8;
      }
    }
  }

  void Reference(RefIn q, RefIn k, RefIn v, RefIn bias, RefOut y, RefOut lse) const {
    const Shape shape = Stored(q.shape());
    const int64_t group = shape[1] / Stored(k.shape())[1];
    const int64_t count = Stored(k.shape())[2];
    const int64_t width = y.width();
    const double factor = scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(q.width()));
    const Shape strides = BroadcastStrides(bias.shape(), 4);
    y.SetTerms(std::max(count, q.width()));
    if (lse.present()) lse.SetTerms(std::max(count, q.width()));
    std::vector<double> scores(std::min(kQueriesAtOnce, shape[2]) * count);
    std::vector<double> sizes(scores.size());
    std::vector<double> rounded(scores.size());
    std::array<Softmaxed, kQueriesAtOnce> softmaxed;

    for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
      const int64_t b = head / shape[1];
      const int64_t h = head % shape[1];
      const HeadRows rows = Head(q.shape(), b, h);
      const HeadRows keys = Head(k.shape(), b, h / group);
      const Range wanted = WantedRows(y, rows.first, rows.step, rows.count);
      for (int64_t begin = wanted.begin; begin < wanted.end; begin += kQueriesAtOnce) {
        const int64_t block = std::min(kQueriesAtOnce, wanted.end - begin);
        Multiply(rows.Of(q.data(), q.width()).Rows(begin, begin + block),
                 keys.Of(k.data(), k.width()).Transposed(), scores.data(), sizes.data(), count);
        for (int64_t i = 0; i < block; ++i) {
          const int64_t last = LastKey(begin + i, rows.count, count);
          const int64_t biased = b * strides[0] + h * strides[1] + (begin + i) * strides[2];
          for (int64_t j = 0, at = i * count; j < count; ++j, ++at) {
            const double added = bias.present() ? bias[biased + j * strides[3]] : 0;
            scores[at] = j <= last ? scores[at] * factor + added : -kInfinity;
            sizes[at] *= std::abs(factor);
          }
          softmaxed[i] = Normalise(&scores[i * count], &sizes[i * count], &rounded[i * count],
                                   count, SmallestNormal(y.dtype()));
        }
        const Factor values = keys.Of(v.data(), width);
        const int64_t first = (rows.first + begin * rows.step) * width;
        const int64_t stride = rows.step * width;
        Multiply({scores.data(), block, count}, values, y.data() + first, nullptr, stride);
        Multiply({sizes.data(), block, count}, values, nullptr, y.magnitude() + first, stride);
        Multiply({rounded.data(), block, count}, values, nullptr, y.staged() + first, stride);
        for (int64_t i = 0; i < block; ++i) {
          FinishRow(softmaxed[i], y, first + i * stride);
          if (lse.present()) SetLse(softmaxed[i], lse, head * rows.count + begin + i);
        }
      }
    }
  }

  static void FinishRow(const Softmaxed& row, const RefOut& y, int64_t first) {
    const int64_t end = first + y.width();
    for (int64_t i = first; i < end; ++i) {
      if (row.masked) {
        y.AlsoAccept(i, kNan);
        continue;
      }
      y.magnitude()[i] += row.weight * std::abs(y[i]);
      y.staged()[i] += std::abs(y[i]);
      y.sensitivity()[i] = y.staged()[i] * std::abs(row.max) / 2 + kClampedExp;
    }
  }

  static void SetLse(const Softmaxed& row, const RefOut& lse, int64_t index) {
    lse[index] = row.max + std::log(row.sum);
    if (row.masked) {
      for (const double other : {kInfinity, kNan, 0.0}) lse.AlsoAccept(index, other);
      return;
    }
    lse.magnitude()[index] = row.weight;
    lse.sensitivity()[index] = std::abs(row.max) + std::log(row.sum);
  }

  static void Cases(CaseList& cases) { AddAttentionCases(cases); }
};

}  // namespace

void AddAttention(Registry& registry) { registry.AddOp<AttentionDefinition>(); }

}  // namespace assay::reference
