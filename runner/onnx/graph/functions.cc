#include "runner/onnx/graph/functions.h"

#include <array>
#include <cmath>

namespace assay {
namespace {

double Wrapped(double value, const DType& dtype) {
  if (!std::isfinite(value)) return 0;
  value = std::trunc(value) + 0.0;  // An integer has no negative zero.
  if (dtype.abi.bits == 64 || (value >= dtype.lowest && value <= dtype.highest)) return value;
  const double span = dtype.highest - dtype.lowest + 1;
  value = std::fmod(value, span);
  if (value < dtype.lowest) return value + span;
  return value > dtype.highest ? value - span : value;
}

void Apply(Function function, std::span<double> a, const double* b, const double* c) {
  const auto one = [&](auto f) {
    for (double& x : a) x = f(x);
  };
  const auto two = [&](auto f) {
    for (size_t i = 0; i < a.size(); ++i) a[i] = f(a[i], b[i]);
  };
  using enum Function;
  // clang-format off
  switch (function) {
    case kCast: return;
    case kNeg: return one([](double x) { return -x; });
    case kAbs: return one([](double x) { return std::abs(x); });
    case kSign: return one([](double x) { return x > 0 ? 1 : x < 0 ? -1 : x; });
    case kFloor: return one([](double x) { return std::floor(x); });
    case kCeil: return one([](double x) { return std::ceil(x); });
    case kRound: return one([](double x) { return std::nearbyint(x); });
    case kSqrt: return one([](double x) { return std::sqrt(x); });
    case kExp: return one([](double x) { return std::exp(x); });
    case kLog: return one([](double x) { return std::log(x); });
    case kErf: return one([](double x) { return std::erf(x); });
    case kSin: return one([](double x) { return std::sin(x); });
    case kCos: return one([](double x) { return std::cos(x); });
    case kAdd: return two([](double x, double y) { return x + y; });
    case kSub: return two([](double x, double y) { return x - y; });
    case kMul: return two([](double x, double y) { return x * y; });
    case kDiv: return two([](double x, double y) { return x / y; });
    case kRemainder: return two([](double x, double y) { return std::fmod(x, y); });
    case kPow: return two([](double x, double y) { return y == 2 ? x * x : std::pow(x, y); });
    case kMin: return two([](double x, double y) { return y < x || std::isnan(y) ? y : x; });
    case kMax: return two([](double x, double y) { return y > x || std::isnan(y) ? y : x; });
    case kEqual: return two([](double x, double y) { return x == y; });
    case kNotEqual: return two([](double x, double y) { return x != y; });
    case kLess: return two([](double x, double y) { return x < y; });
    case kLessOrEqual: return two([](double x, double y) { return x <= y; });
    case kSelect:
      for (size_t i = 0; i < a.size(); ++i) a[i] = a[i] != 0 ? b[i] : c[i];
  }
  // clang-format on
}

}  // namespace

std::string_view FunctionName(Function function) {
  constexpr std::array kNames = {
      "cast", "neg", "abs", "sign",  "floor",     "ceil", "round",         "sqrt",  "exp",
      "log",  "erf", "sin", "cos",   "add",       "sub",  "mul",           "div",   "remainder",
      "pow",  "min", "max", "equal", "not_equal", "less", "less_or_equal", "select"};
  static_assert(kNames.size() == static_cast<size_t>(Function::kSelect) + 1);
  return kNames[static_cast<size_t>(function)];
}

void ApplyFunction(Function function, const DType& result, std::span<double> a, const double* b,
                   const double* c) {
  Apply(function, a, b, c);
  if (result.floating()) return;
  for (double& value : a) value = Wrapped(value, result);
}

}  // namespace assay
