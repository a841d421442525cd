// Normalisations that the file has as single nodes.
#include <cmath>

#include "runner/onnx/lower.h"

namespace assay::importer {
namespace {

double Epsilon(Call& c) {
  c.Ignore({"stash_type"});  // A kernel declares how it accumulates.
  const double epsilon = c.Real("epsilon", 1e-5F);
  Require(epsilon >= 0 && std::isfinite(epsilon), "expected an epsilon of 0 or more, found {}",
          epsilon);
  return epsilon;
}

// The axes of x from `axis` on, which are normalised as one.
class Rows {
 public:
  Rows(Builder& b, ValueId x, int axis)
      : b_(b),
        dims_(b.dims(x)),
        inner_(dims_.begin() + axis, dims_.end()),
        rows_(dims_.begin(), dims_.begin() + axis) {
    rows_.push_back(Product(inner_));
    x_ = b.View(x, rows_);
  }

  // `gain` and `bias` broadcast to x, or are absent.
  ValueId Normalise(std::string_view op, double epsilon, ValueId gain, ValueId bias) {
    const bool inside = SameInEachRow(gain) && SameInEachRow(bias);
    std::vector<ValueId> inputs = {x_, Row(inside ? gain : kAbsent, 1)};
    if (op == "layer_norm") inputs.push_back(Row(inside ? bias : kAbsent, 0));
    ValueId y = b_.View(b_.Op(op, inputs, rows_, {{"epsilon", epsilon}}), dims_);
    if (!inside && gain != kAbsent) y = b_.Map(kMul, {y, gain});
    if (!inside && bias != kAbsent) y = b_.Map(kAdd, {y, bias});
    Require(b_.dims(y) == dims_, "expected a scale and bias that broadcast to {}", Text(dims_));
    return y;
  }

  // Of `terms`, which has x's elements, with all of x's axes.
  ValueId Mean(ValueId terms) {
    Dims means = rows_;
    means.back() = 1;
    const ValueId mean = b_.Op("reduce_mean", {b_.View(terms, rows_)}, means);
    means.resize(dims_.size(), 1);
    return b_.View(mean, means);
  }

 private:
  bool SameInEachRow(ValueId given) const {
    if (given == kAbsent) return true;
    const Dims dims = Padded(b_.dims(given), dims_.size());
    return dims.size() == dims_.size() && Product(dims, 0, rows_.size() - 1) == 1;
  }

  ValueId Row(ValueId given, double usual) {
    if (given == kAbsent) return b_.Fill(b_.dtype(x_), {rows_.back()}, usual);
    return b_.View(b_.Expand(given, Padded(inner_, dims_.size())), {rows_.back()});
  }

  Builder& b_;
  Dims dims_;
  Dims inner_;
  Dims rows_;
  ValueId x_;
};

ValueId LayerNormalization(Call& c) {
  Builder& b = c.b;
  const ValueId x = c.In(0);
  const int axis = c.Axis(x, -1);
  if (c.Wants(1) || c.Wants(2)) {
    const ValueId wide = b.Cast(x, TypeOfCode(c.Int("stash_type", 1)));
    Require(Product(b.dims(x), axis, b.rank(x)) > 0, "expected rows that are not empty");
    Rows rows(b, wide, axis);
    const ValueId mean = rows.Mean(wide);
    const ValueId centred = b.Map(kSub, {wide, mean});
    const ValueId variance = rows.Mean(b.Map(kMul, {centred, centred}));
    c.Out(1, mean);
    c.Out(2,
          b.Map(kPow, {b.Map(kAdd, {variance, b.Scalar(wide, Epsilon(c))}), b.Scalar(wide, -0.5)}));
  }
  return Rows(b, x, axis).Normalise("layer_norm", Epsilon(c), c.In(1), c.Optional(2));
}

ValueId RMSNormalization(Call& c) {
  const ValueId x = c.b.Cast(c.In(0), c.b.dtype(c.In(1)));
  return Rows(c.b, x, c.Axis(x, -1)).Normalise("rms_norm", Epsilon(c), c.In(1), kAbsent);
}

// An input with a number for each channel of x[N,C,…], as `rank` axes of which the first is C.
ValueId PerChannel(Call& c, size_t input, int rank) {
  const ValueId x = c.In(0);
  Dims dims(rank, 1);
  dims[0] = c.b.dims(x)[1];
  return c.b.View(c.b.Cast(c.In(input), c.b.dtype(x)), dims);
}

ValueId BatchNormalization(Call& c) {
  const ValueId x = c.InOfRank(0, 2);
  c.Ignore({"momentum", "is_test"});
  c.Support(!c.Flag("training_mode"), "training_mode");
  c.Support(c.Flag("spatial", true), "statistics for each place");
  std::vector<ValueId> inputs = {x};
  for (size_t i = 1; i <= 4; ++i) inputs.push_back(PerChannel(c, i, 1));
  return c.b.Op("batch_norm", inputs, c.b.dims(x), {{"epsilon", Epsilon(c)}});
}

ValueId NormaliseGroups(Call& c, int64_t groups) {
  const ValueId x = c.In(0);
  const Dims dims = c.b.dims(x);
  Require(groups > 0 && dims[1] % groups == 0, "cannot put {} channels into {} groups", dims[1],
          groups);
  const ValueId rows = c.b.View(x, {dims[0], groups, Product(dims, 1, dims.size()) / groups});
  const ValueId plain = Rows(c.b, rows, 2).Normalise("layer_norm", Epsilon(c), kAbsent, kAbsent);
  const ValueId scaled = c.b.Map(kMul, {c.b.View(plain, dims), PerChannel(c, 1, c.b.rank(x) - 1)});
  return c.b.Map(kAdd, {scaled, PerChannel(c, 2, c.b.rank(x) - 1)});
}

ValueId InstanceNormalization(Call& c) { return NormaliseGroups(c, c.b.dims(c.InOfRank(0, 3))[1]); }

ValueId GroupNormalization(Call& c) {
  c.InOfRank(0, 2);
  c.Support(c.opset() >= 21, "an opset before 21");
  return NormaliseGroups(c, c.Int("num_groups"));
}

}  // namespace

std::span<const Lowering> NormLowerings() {
  static constexpr Lowering kAll[] = {
      {"BatchNormalization", BatchNormalization},       {"GroupNormalization", GroupNormalization},
      {"InstanceNormalization", InstanceNormalization}, {"LayerNormalization", LayerNormalization},
      {"RMSNormalization", RMSNormalization},
  };
  return kAll;
}

}  // namespace assay::importer
