// Ops whose results follow from attributes and shapes alone.
#include <algorithm>
#include <cmath>

#include "runner/onnx/lower.h"
#include "runner/onnx/passes.h"

namespace assay::importer {
namespace {

ValueId TensorAttribute(Call& c, const FileAttribute& attribute) {
  Require(attribute.tensor.has_value(), "expected a tensor as the attribute `value`");
  c.Support(attribute.tensor->dtype != nullptr, "such a type");
  Value value = *attribute.tensor;
  value.name = c.node().outputs[0];
  return c.b.AddValue(std::move(value), Draft::Known::kFromFile);
}

ValueId Constant(Call& c) {
  if (const FileAttribute* value = c.Find("value")) return TensorAttribute(c, *value);
  if (c.Find("value_int") != nullptr)
    return c.b.Fill(Int64(), {}, static_cast<double>(c.Int("value_int")));
  if (c.Find("value_float") != nullptr)
    return c.b.Fill(GetDType("f32"), {}, c.Real("value_float", 0));
  if (const auto list = c.Ints("value_ints"))
    return c.b.Constant(Int64(), {std::ssize(*list)}, {list->begin(), list->end()});
  const FileAttribute* list = c.Find("value_floats");
  c.Support(list != nullptr, "text or a sparse tensor");
  return c.b.Constant(GetDType("f32"), {std::ssize(list->reals)}, list->reals);
}

ValueId ConstantOfShape(Call& c) {
  const FileAttribute* value = c.Find("value");
  const ValueId one =
      value != nullptr ? TensorAttribute(c, *value) : c.b.Fill(GetDType("f32"), {}, 0);
  return c.b.Expand(c.b.View(one, {}), c.NeededInts("shape", 0));
}

ValueId Shape(Call& c) {
  const Dims dims = c.b.dims(c.In(0));
  const int64_t rank = std::ssize(dims);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t first = clamped(c.Int("start", 0));
  const int64_t last = std::max(first, clamped(c.Int("end", rank)));
  return c.b.Constant(Int64(), {last - first}, {dims.begin() + first, dims.begin() + last});
}

ValueId Size(Call& c) { return c.b.Fill(Int64(), {}, static_cast<double>(c.b.elements(c.In(0)))); }

ValueId Range(Call& c) {
  const double start = c.Number(0);
  const double step = c.Number(2);
  const double count = std::ceil((c.Number(1) - start) / step);
  Require(step != 0 && count < 0x1p53, "expected a range that ends, found steps of {} from {}",
          step, start);
  return c.b.Table(c.b.dtype(c.In(0)), {static_cast<int64_t>(std::max(count, 0.0))},
                   [=](int64_t i) { return start + static_cast<double>(i) * step; });
}

ValueId Seeded(Call& c, Distribution distribution, double offset, double scale) {
  c.Ignore({"seed"});
  const DType& dtype = TypeOfCode(c.Int("dtype", 1));
  Require(dtype.floating(), "expected a floating type, found {}", dtype.name);
  return c.b.AddValue(RandomConstant(c.node().outputs[0], dtype, c.NeededInts("shape"), c.seed(),
                                     distribution, offset, scale),
                      Draft::Known::kFromFile);
}

ValueId RandomNormal(Call& c) {
  return Seeded(c, Distribution::kBell, c.Real("mean", 0), c.Real("scale", 1));
}

ValueId RandomUniform(Call& c) {
  const double low = c.Real("low", 0);
  return Seeded(c, Distribution::kUniform, low, c.Real("high", 1) - low);
}

}  // namespace

std::span<const Lowering> ConstantLowerings() {
  static constexpr Lowering kAll[] = {
      {"Constant", Constant},
      {"ConstantOfShape", ConstantOfShape},
      {"RandomNormal", RandomNormal},
      {"RandomUniform", RandomUniform},
      {"Range", Range},
      {"Shape", Shape},
      {"Size", Size},
  };
  return kAll;
}

}  // namespace assay::importer
