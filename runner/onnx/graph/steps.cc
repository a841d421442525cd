#include "runner/onnx/graph/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string_view>

#include "runner/base/error.h"
#include "runner/base/problem.h"
#include "runner/onnx/graph/graph.h"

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

std::string_view FunctionName(Function function) {
  constexpr std::array kNames = {
      "cast", "neg", "abs", "sign",  "floor",     "ceil", "round",         "sqrt",  "exp",
      "log",  "erf", "sin", "cos",   "add",       "sub",  "mul",           "div",   "remainder",
      "pow",  "min", "max", "equal", "not_equal", "less", "less_or_equal", "select"};
  static_assert(kNames.size() == static_cast<size_t>(Function::kSelect) + 1);
  return kNames[static_cast<size_t>(function)];
}

// Replaces each element of `a` by the function's result, which is made a whole number in range if
// `result` is an integer type. `b` and `c` are as long as `a`.
void ApplyFunction(Function function, const DType& result, std::span<double> a, const double* b,
                   const double* c) {
  Apply(function, a, b, c);
  if (result.floating()) return;
  for (double& value : a) value = Wrapped(value, result);
}

constexpr size_t kMaxOperands = 3;
using Offsets = std::array<int64_t, kMaxOperands>;

// Visits a dense output a row at a time, with rows as long as the operands' strides allow.
class Rows {
 public:
  Rows(const std::vector<int64_t>& dims, std::span<const std::vector<int64_t>> strides) {
    for (size_t i = 0; i < dims.size(); ++i) {
      if (dims[i] == 1) continue;
      Axis axis = {dims[i], {}};
      bool joins = row_.size > 1;
      for (size_t k = 0; k < strides.size(); ++k) {
        axis.steps[k] = strides[k][i];
        joins = joins && row_.steps[k] == axis.steps[k] * axis.size;
      }
      if (joins) {
        axis.size *= row_.size;
      } else if (row_.size > 1) {
        outer_.push_back(row_);
      }
      row_ = axis;
    }
  }

  int64_t length() const { return row_.size; }
  int64_t step(size_t operand) const { return row_.steps[operand]; }

  // Calls visit(where the row starts in the output, where in each operand).
  template <class Visit>
  void ForEach(const Visit& visit) const {
    std::vector<int64_t> index(outer_.size());
    Offsets at = {};
    for (int64_t start = 0;; start += row_.size) {
      visit(start, at);
      size_t i = outer_.size();
      for (; i > 0; --i) {
        const Axis& axis = outer_[i - 1];
        const int64_t move = index[i - 1] + 1 < axis.size ? 1 : -index[i - 1];
        index[i - 1] += move;
        for (size_t k = 0; k < kMaxOperands; ++k) at[k] += move * axis.steps[k];
        if (move == 1) break;
      }
      if (i == 0) return;
    }
  }

 private:
  struct Axis {
    int64_t size;
    Offsets steps;
  };
  std::vector<Axis> outer_;
  Axis row_ = {1, {}};
};

struct Step {
  const Value& In(size_t i) const { return values[node.inputs[i]]; }
  const Value& Out() const { return values[node.output]; }
  const DType& Storage(const Value& value) const { return doubles ? Float64() : *value.dtype; }
  int64_t Width() const { return Storage(Out()).abi.bits / 8; }

  const std::vector<Value>& values;
  const Node& node;
  std::span<const std::byte* const> inputs;
  std::byte* output;
  bool doubles;
};

template <int64_t kWidth>
void CopyApart(const std::byte* from, int64_t step, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * kWidth, from + i * step * kWidth, kWidth);
}

void Copy(const Step& step) {
  const Rows rows(step.Out().dims, {&step.node.strides, 1});
  const int64_t width = step.Width();
  const auto apart = width == 1   ? CopyApart<1>
                     : width == 2 ? CopyApart<2>
                     : width == 4 ? CopyApart<4>
                                  : CopyApart<8>;
  rows.ForEach([&](int64_t start, const Offsets& at) {
    const std::byte* from = step.inputs[0] + (step.node.offset + at[0]) * width;
    std::byte* to = step.output + start * width;
    if (rows.step(0) == 1) {
      std::memcpy(to, from, rows.length() * width);
    } else {
      apart(from, rows.step(0), rows.length(), to);
    }
  });
}

int64_t ElementsBefore(const Value& value, int axis) {
  return Product(std::span(value.dims).first(axis));
}

void Concat(const Step& step) {
  const int64_t outer = ElementsBefore(step.Out(), step.node.axis);
  const int64_t pitch = step.Out().elements() / outer * step.Width();
  std::byte* to = step.output;
  for (size_t k = 0; k < step.inputs.size(); ++k) {
    const int64_t run = step.In(k).elements() / outer * step.Width();
    for (int64_t i = 0; i < outer; ++i) std::memcpy(to + i * pitch, step.inputs[k] + i * run, run);
    to += run;
  }
}

void Gather(const Step& step) {
  const int64_t size = step.In(0).dims[step.node.axis];
  std::vector<double> indices(step.In(1).elements());
  Decode(step.Storage(step.In(1)), step.inputs[1], 0, indices);
  const auto bound = static_cast<double>(size);
  for (double& index : indices) {
    if (!(index >= -bound && index < bound)) {
      throw InputError(fmt::format("node `{}`: expected indices from {} to {}, found {}",
                                   step.node.name, -size, size - 1, index));
    }
    if (index < 0) index += bound;
  }
  const int64_t outer = ElementsBefore(step.In(0), step.node.axis);
  const int64_t run = step.In(0).elements() / outer / size * step.Width();
  std::byte* to = step.output;
  for (int64_t i = 0; i < outer; ++i) {
    for (const double index : indices) {
      std::memcpy(to, step.inputs[0] + (i * size + static_cast<int64_t>(index)) * run, run);
      to += run;
    }
  }
}

void Map(const Step& step) {
  const Value& out = step.Out();
  std::vector<std::vector<int64_t>> strides(step.inputs.size());
  for (size_t k = 0; k < strides.size(); ++k)
    strides[k] = BroadcastStrides(step.In(k).dims, out.dims.size());
  const Rows rows(out.dims, strides);
  constexpr int64_t kChunk = 512;
  std::array<std::array<double, kChunk>, kMaxOperands> chunks;
  rows.ForEach([&](int64_t start, const Offsets& at) {
    for (int64_t done = 0; done < rows.length(); done += kChunk) {
      const size_t count = std::min(kChunk, rows.length() - done);
      for (size_t k = 0; k < strides.size(); ++k) {
        const bool repeated = rows.step(k) == 0;
        Decode(step.Storage(step.In(k)), step.inputs[k], at[k] + done * rows.step(k),
               {chunks[k].data(), repeated ? 1 : count});
        if (repeated) std::fill_n(chunks[k].data() + 1, count - 1, chunks[k][0]);
      }
      const std::span result(chunks[0].data(), count);
      ApplyFunction(step.node.function, *out.dtype, result, chunks[1].data(), chunks[2].data());
      Encode(step.Storage(out), result, start + done, step.output);
    }
  });
}

void Run(const Step& step) {
  if (step.Out().elements() == 0) return;
  switch (step.node.kind) {
    case Node::Kind::kView:
      std::memcpy(step.output, step.inputs[0], step.Out().elements() * step.Width());
      return;
    case Node::Kind::kCopy:
      return Copy(step);
    case Node::Kind::kConcat:
      return Concat(step);
    case Node::Kind::kGather:
      return Gather(step);
    case Node::Kind::kMap:
      return Map(step);
    case Node::Kind::kOp:
      throw std::logic_error(step.node.op + " needs a kernel");
  }
}

}  // namespace

std::string_view NodeLabel(const Node& node) {
  if (node.kind == Node::Kind::kOp) return node.op;
  if (node.kind == Node::Kind::kMap) return FunctionName(node.function);
  if (node.kind == Node::Kind::kView) return "view";
  if (node.kind == Node::Kind::kCopy) return "copy";
  return node.kind == Node::Kind::kConcat ? "concat" : "gather";
}

void RunStep(const std::vector<Value>& values, const Node& node,
             std::span<const std::byte* const> inputs, std::byte* output) {
  Run({values, node, inputs, output, false});
}

void RunStepInDoubles(const std::vector<Value>& values, const Node& node,
                      std::span<const double* const> inputs, double* output) {
  std::vector<const std::byte*> bytes;
  for (const double* input : inputs) bytes.push_back(reinterpret_cast<const std::byte*>(input));
  Run({values, node, bytes, reinterpret_cast<std::byte*>(output), true});
}

const DType& Float64() {
  static const DType& type = GetDType("f64");
  return type;
}

std::vector<int64_t> BroadcastStrides(const std::vector<int64_t>& dims, size_t rank) {
  std::vector<int64_t> strides(rank);
  int64_t stride = 1;
  for (size_t i = 1; i <= dims.size(); ++i) {
    const int64_t size = dims[dims.size() - i];
    if (size != 1) strides[rank - i] = stride;
    stride *= size;
  }
  return strides;
}

}  // namespace assay
