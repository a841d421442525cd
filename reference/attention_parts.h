// What the attention ops share: masks, shapes, recipes and the last step of their error terms.
#ifndef ASSAY_REFERENCE_ATTENTION_PARTS_H_
#define ASSAY_REFERENCE_ATTENTION_PARTS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "reference/attend.h"
#include "reference/inputs.h"
#include "reference/shapes.h"

namespace assay::reference {

inline double ExactScale(float scale, int64_t depth) {
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(depth));
}

template <class Op>
void RequireScoreOptions(const Op& op) {
  constexpr double kWidestWindow = 0x1p40;
  RequireFinite("scale", op.scale);
  RequireWithin("window_left", static_cast<double>(op.window_left), -1, kWidestWindow);
  RequireWithin("window_right", static_cast<double>(op.window_right), -1, kWidestWindow);
  RequireWithin("softcap", op.softcap, 0);
}

void RequireHeads(int64_t heads, int64_t key_heads);

// Those of `keys` that a query at `position` sees.
template <class Op>
AssayRange SeenKeys(const Op& op, int64_t position, int64_t keys) {
  const int64_t right = op.causal ? 0 : op.window_right;
  const int64_t end = right < 0 ? keys : std::clamp<int64_t>(position + right + 1, 0, keys);
  return {op.window_left < 0 ? 0 : std::clamp<int64_t>(position - op.window_left, 0, end), end};
}

// For the recipe `one_key`. By turns it is the last key that a query sees, the first, the next one,
// and the one before the first or else any. Losing or admitting it then changes the whole answer.
int64_t KeyToAimAt(AssayRange seen, int64_t keys, int64_t turn, uint64_t random);

// Applies the recipes that change the first three inputs, which are the queries, keys and values.
void ShapeScores(const InputMaker& maker, float scale);
void ShapeSinks(const InputMaker& maker, const Tensor& sinks, float softcap);

// Turns what Attender left in the row of y that starts at `first` into its error terms. The sums
// behind the scores have `score_sums` times the error of the longest sum.
void FinishRow(const Softmaxed& row, double score_sums, const RefOut& y, int64_t first);
void SetLse(const Softmaxed& row, bool base2, const RefOut& lse, int64_t index);

// Where the rows of one head lie in q, k, v or y.
struct HeadRows {
  Factor Of(const double* data, int64_t width) const {
    return {data + first * width, count, width, step * width};
  }
  int64_t first;
  int64_t step;
  int64_t count;
};

// The shapes of an op whose first inputs are the dense q, k and v.
template <class Op>
struct DenseHeads : Op {
  static constexpr const char* kShape = "BxHxGxLxSxD";

  // Turns [B,heads,sequence,·] into the stored order, and back.
  Shape Stored(Shape shape) const {
    if (this->heads_inside) std::swap(shape[1], shape[2]);
    return shape;
  }
  // Of q, k and v.
  Shapes FactorShapes(const Shape& dims) const {
    if (dims.size() != 7) RequireRank("the shape", dims, 6, "BxHxGxLxSxD or BxHxGxLxSxDxE");
    return {Stored({dims[0], dims[1], dims[3], dims[5]}),
            Stored({dims[0], dims[2], dims[4], dims[5]}),
            Stored({dims[0], dims[2], dims[4], dims.back()})};
  }
  // Of y and lse.
  Shapes ResultShapes(const Shapes& in) const {
    RequireScoreOptions(*this);
    for (size_t i = 0; i < 3; ++i) {
      RequireRank(Op::kOperands[i].abi.name, in[i], 4,
                  this->heads_inside ? "[B,sequence,heads,depth]" : "[B,heads,sequence,depth]");
      RequireRows(Op::kOperands[i].abi.name, in[i]);
    }
    const Shape q = Stored(in[0]);
    const Shape k = Stored(in[1]);
    RequireShape("k", in[1], Stored({q[0], k[1], k[2], q[3]}));
    RequireShape("v", in[2], Stored({q[0], k[1], k[2], in[2][3]}));
    RequireHeads(q[1], k[1]);
    Require(k[2] > 0, "expected at least one key, found k" + Text(in[1]));
    return {Stored({q[0], q[1], q[2], in[2][3]}), {q[0], q[1], q[2]}};
  }
  // Counts the keys that a causal mask leaves, and at most a window's for each query.
  double ForwardFlops(const Shapes& in) const {
    const Shape q = Stored(in[0]);
    const double queries = q[2];
    const double keys = Stored(in[1])[2];
    const double side = std::min(queries, keys);
    const double beside = side * ((this->align_end ? keys : queries) - side);
    double pairs = this->causal ? side * (side + 1) / 2 + beside : queries * keys;
    const int64_t right = this->causal ? 0 : this->window_right;
    if (this->window_left >= 0 && right >= 0)
      pairs = std::min(pairs, queries * static_cast<double>(this->window_left + right + 1));
    return 2 * pairs * q[0] * q[1] * (static_cast<double>(q[3]) + in[2][3]);
  }

  HeadRows Head(const Shape& stored, int64_t batch, int64_t head) const {
    if (this->heads_inside) return {batch * stored[1] * stored[2] + head, stored[2], stored[1]};
    return {(batch * stored[1] + head) * stored[2], 1, stored[2]};
  }
  AssayRange Seen(int64_t query, int64_t queries, int64_t keys) const {
    return SeenKeys(*this, query + (this->align_end ? keys - queries : 0), keys);
  }
};

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_ATTENTION_PARTS_H_
