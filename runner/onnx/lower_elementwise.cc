// Ops on each element alone. Arithmetic stays a map until the graph is finished, so that it can be
// folded and fused.
#include <cmath>

#include "runner/onnx/lower.h"

namespace assay::importer {
namespace {

template <Function kFunction>
ValueId Unary(Call& c) {
  return c.b.Map(kFunction, {c.In(0)});
}

// Before opset 7, the second operand could be aligned with any axis of the first.
ValueId Second(Call& c) {
  c.Ignore({"broadcast"});
  if (c.Find("axis") == nullptr) return c.In(1);
  Dims dims = c.b.dims(c.In(1));
  dims.resize(std::max<size_t>(dims.size(), c.b.rank(c.In(0)) - c.Axis(c.In(0), 0)), 1);
  return c.b.View(c.In(1), dims);
}

template <Function kFunction>
ValueId Binary(Call& c) {
  return c.b.Map(kFunction, {c.In(0), Second(c)});
}

template <Function kFunction>
ValueId Swapped(Call& c) {
  return c.b.Map(kFunction, {Second(c), c.In(0)});
}

template <Function kFunction>
ValueId Variadic(Call& c) {
  ValueId result = kAbsent;
  for (const ValueId x : c.Inputs())
    result = result == kAbsent ? x : c.b.Map(kFunction, {result, x});
  return result;
}

ValueId With(Call& c, Function function, ValueId x, double number) {
  return c.b.Map(function, {x, c.b.Scalar(x, number)});
}

ValueId Activation(Call& c, const char* op, ValueId x, std::vector<NodeAttribute> attributes = {}) {
  const Dims dims = Padded(c.b.dims(x), 1);
  return c.b.View(c.b.Op(op, {c.b.View(x, dims)}, dims, std::move(attributes)), c.b.dims(x));
}

ValueId Relu(Call& c) {
  const ValueId x = c.In(0);
  return c.b.dtype(x).floating() ? Activation(c, "relu", x) : With(c, kMax, x, 0);
}

ValueId Sigmoid(Call& c) { return Activation(c, "sigmoid", c.In(0)); }
ValueId Tanh(Call& c) { return Activation(c, "tanh", c.In(0)); }
ValueId HardSwish(Call& c) { return Activation(c, "hard_swish", c.In(0)); }

ValueId HardSigmoid(Call& c) {
  return Activation(c, "hard_sigmoid", c.In(0),
                    {{"alpha", c.Real("alpha", 0.2F)}, {"beta", c.Real("beta", 0.5F)}});
}

ValueId Gelu(Call& c) {
  const std::string form = c.Word("approximate", "none");
  Require(form == "none" || form == "tanh", "expected `none` or `tanh`, found `{}`", form);
  return Activation(c, "gelu", c.In(0), {{"tanh_form", form == "tanh"}});
}

ValueId Swish(Call& c) {
  c.Support(c.Real("alpha", 1) == 1, "an alpha other than 1");
  return Activation(c, "silu", c.In(0));
}

ValueId WhereNegative(Call& c, ValueId x, ValueId instead) {
  return c.b.Map(kSelect, {With(c, kLess, x, 0), instead, x});
}

ValueId LeakyRelu(Call& c) {
  return WhereNegative(c, c.In(0), With(c, kMul, c.In(0), c.Real("alpha", 0.01F)));
}

ValueId PRelu(Call& c) {
  const ValueId x = c.In(0);
  Dims slopes = c.b.dims(c.In(1));
  if (c.opset() < 7 && slopes.size() == 1 && c.b.rank(x) > 2) slopes.resize(c.b.rank(x) - 1, 1);
  return WhereNegative(c, x, c.b.Map(kMul, {x, c.b.View(c.In(1), slopes)}));
}

ValueId Exponential(Call& c, double alpha) {
  const ValueId x = c.In(0);
  const ValueId power = c.b.Map(kExp, {With(c, kMin, x, 0)});
  return WhereNegative(c, x, With(c, kMul, With(c, kSub, power, 1), alpha));
}

ValueId Elu(Call& c) { return Exponential(c, c.Real("alpha", 1)); }

ValueId Selu(Call& c) {
  return With(c, kMul, Exponential(c, c.Real("alpha", 1.67326319F)), c.Real("gamma", 1.05070102F));
}

// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
ValueId Softplus(Call& c) {
  const ValueId x = c.In(0);
  const ValueId small = c.b.Map(kExp, {c.b.Map(kNeg, {c.b.Map(kAbs, {x})})});
  return c.b.Map(kAdd, {With(c, kMax, x, 0), c.b.Map(kLog, {With(c, kAdd, small, 1)})});
}

ValueId Mish(Call& c) { return c.b.Map(kMul, {c.In(0), Activation(c, "tanh", Softplus(c))}); }
ValueId Softsign(Call& c) { return c.b.Map(kDiv, {c.In(0), With(c, kAdd, Unary<kAbs>(c), 1)}); }
ValueId Reciprocal(Call& c) { return c.b.Map(kDiv, {c.b.Scalar(c.In(0), 1), c.In(0)}); }
ValueId Not(Call& c) { return With(c, kEqual, c.In(0), 0); }
ValueId IsNaN(Call& c) { return c.b.Map(kNotEqual, {c.In(0), c.In(0)}); }
ValueId Where(Call& c) { return c.b.Map(kSelect, {c.In(0), c.In(1), c.In(2)}); }
ValueId CastLike(Call& c) {
  c.Ignore({"saturate", "round_mode"});  // These concern only 8-bit floats.
  return c.b.Cast(c.In(0), c.b.dtype(c.In(1)));
}

ValueId Cast(Call& c) {
  c.Ignore({"saturate", "round_mode"});
  return c.b.Cast(c.In(0), TypeOfCode(c.Int("to")));
}

ValueId Mean(Call& c) {
  return With(c, kDiv, Variadic<kAdd>(c), static_cast<double>(c.Inputs().size()));
}

ValueId IsInf(Call& c) {
  const auto equals = [&](const char* flag, double infinity) {
    return With(c, kEqual, c.In(0), c.Flag(flag, true) ? infinity : std::nan(""));
  };
  return c.b.Map(kMax, {equals("detect_negative", -HUGE_VAL), equals("detect_positive", HUGE_VAL)});
}

ValueId Clip(Call& c) {
  ValueId x = c.In(0);
  const auto bound = [&](Function function, const char* attribute, size_t input) {
    if (c.Find(attribute) != nullptr) x = With(c, function, x, c.Real(attribute, 0));
    if (c.Optional(input) != kAbsent) x = c.b.Map(function, {x, c.In(input)});
  };
  bound(kMax, "min", 1);
  bound(kMin, "max", 2);
  return x;
}

ValueId Mod(Call& c) {
  const ValueId divisor = c.In(1);
  const ValueId rest = c.b.Map(kRemainder, {c.In(0), divisor});
  if (c.Flag("fmod")) return rest;
  const ValueId signs = c.b.Map(kMul, {c.b.Map(kSign, {rest}), c.b.Map(kSign, {divisor})});
  return c.b.Map(kSelect, {With(c, kLess, signs, 0), c.b.Map(kAdd, {rest, divisor}), rest});
}

ValueId Dropout(Call& c) {
  c.Ignore({"ratio", "seed", "is_test"});
  c.Optional(1);
  c.Support(c.Optional(2) == kAbsent || c.Number(2) == 0, "training_mode");
  c.Out(1, c.b.Fill(Bool(), c.b.dims(c.In(0)), 1));
  return c.In(0);
}

}  // namespace

std::span<const Lowering> ElementwiseLowerings() {
  // clang-format off
  static constexpr Lowering kAll[] = {
      {"Abs", Unary<kAbs>}, {"Ceil", Unary<kCeil>}, {"Cos", Unary<kCos>}, {"Erf", Unary<kErf>},
      {"Exp", Unary<kExp>}, {"Floor", Unary<kFloor>}, {"Log", Unary<kLog>}, {"Neg", Unary<kNeg>},
      {"Round", Unary<kRound>}, {"Sign", Unary<kSign>}, {"Sin", Unary<kSin>},
      {"Sqrt", Unary<kSqrt>}, {"Reciprocal", Reciprocal}, {"Cast", Cast}, {"CastLike", CastLike},

      {"Add", Binary<kAdd>}, {"Div", Binary<kDiv>}, {"Mul", Binary<kMul>}, {"Pow", Binary<kPow>},
      {"Sub", Binary<kSub>}, {"Mod", Mod}, {"Max", Variadic<kMax>}, {"Min", Variadic<kMin>},
      {"Sum", Variadic<kAdd>}, {"Mean", Mean}, {"Clip", Clip},

      {"Equal", Binary<kEqual>}, {"Less", Binary<kLess>}, {"LessOrEqual", Binary<kLessOrEqual>},
      {"Greater", Swapped<kLess>}, {"GreaterOrEqual", Swapped<kLessOrEqual>},
      {"And", Binary<kMin>}, {"Or", Binary<kMax>}, {"Xor", Binary<kNotEqual>}, {"Not", Not},
      {"IsInf", IsInf}, {"IsNaN", IsNaN}, {"Where", Where},

      {"Dropout", Dropout}, {"Elu", Elu}, {"Gelu", Gelu}, {"HardSigmoid", HardSigmoid},
      {"HardSwish", HardSwish}, {"LeakyRelu", LeakyRelu}, {"Mish", Mish}, {"PRelu", PRelu},
      {"Relu", Relu}, {"Selu", Selu}, {"Sigmoid", Sigmoid}, {"Softplus", Softplus},
      {"Softsign", Softsign}, {"Swish", Swish}, {"Tanh", Tanh},
  };
  // clang-format on
  return kAll;
}

}  // namespace assay::importer
