#include "runner/onnx/builder.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "runner/base/text.h"
#include "runner/onnx/graph/steps.h"

namespace assay::importer {

void Draft::Evaluate(ValueId id, std::byte* to, size_t limit) const {
  // A value has a higher id than all that it is made of, so this map is in an order that can be
  // run.
  std::map<ValueId, std::vector<std::byte>> held;
  size_t total = 0;
  for (std::vector<ValueId> open = {id}; !open.empty();) {
    const ValueId next = open.back();
    open.pop_back();
    if (!held.try_emplace(next).second) continue;
    total += values[next].bytes();
    if (makers[next] < 0) continue;
    const Node& maker = nodes[makers[next]];
    Require(maker.kind != Node::Kind::kOp, "`{}` needs a kernel", values[id].name);
    open.insert(open.end(), maker.inputs.begin(), maker.inputs.end());
  }
  Require(total <= limit, "expected a small computation behind `{}`, found one of {}",
          values[id].name, FormatBytes(static_cast<double>(total)));
  for (auto& [next, bytes] : held) {
    if (next != id) bytes.resize(values[next].bytes());
    std::byte* result = next == id ? to : bytes.data();
    if (makers[next] < 0) {
      values[next].read(result);
      continue;
    }
    std::vector<const std::byte*> sources;
    for (const ValueId input : nodes[makers[next]].inputs) sources.push_back(held[input].data());
    RunStep(values, nodes[makers[next]], sources, result);
  }
}

std::function<void(std::byte*)> Chunked(const DType& dtype, int64_t elements,
                                        std::function<void(int64_t, std::span<double>)> make) {
  return [&dtype, elements, make = std::move(make)](std::byte* to) {
    constexpr int64_t kChunk = 2048;
    std::vector<double> numbers;
    for (int64_t first = 0; first < elements; first += kChunk) {
      numbers.resize(std::min(kChunk, elements - first));
      make(first, numbers);
      Encode(dtype, numbers, first, to);
    }
  };
}

std::function<void(std::byte*)> Tabulated(const DType& dtype, int64_t elements,
                                          std::function<double(int64_t)> at) {
  return Chunked(dtype, elements, [at = std::move(at)](int64_t i, std::span<double> numbers) {
    for (double& number : numbers) number = at(i++);
  });
}

void Builder::Describe(std::string name, std::string origin) {
  name_ = std::move(name);
  origin_ = std::move(origin);
}

const Node* Builder::Maker(ValueId x) const {
  return draft_.makers[x] < 0 ? nullptr : &draft_.nodes[draft_.makers[x]];
}

std::vector<double> Builder::Numbers(ValueId x) const {
  RequireSupport(known(x) != Draft::Known::kInRun,
                 origin_ + " with a shape or setting that is known only in the run");
  return SeededNumbers(x);
}

std::vector<double> Builder::SeededNumbers(ValueId x) const {
  constexpr size_t kLimit = size_t{64} << 20U;
  Require(elements(x) * sizeof(double) <= kLimit, "expected a short list, found {}", Text(dims(x)));
  std::vector<std::byte> bytes(draft_.values[x].bytes());
  draft_.Evaluate(x, bytes.data(), kLimit);
  std::vector<double> numbers(elements(x));
  Decode(dtype(x), bytes.data(), 0, numbers);
  return numbers;
}

ValueId Builder::AddValue(Value value, Draft::Known known) {
  CheckDims(value.dims);
  value.name = Printable(value.name);
  draft_.values.push_back(std::move(value));
  draft_.known.push_back(known);
  draft_.makers.push_back(-1);
  return static_cast<ValueId>(draft_.values.size() - 1);
}

ValueId Builder::Table(const DType& dtype, const Dims& dims, std::function<double(int64_t)> at) {
  CheckDims(dims);
  auto read = Tabulated(dtype, Product(dims), std::move(at));
  return AddValue({name_, Value::Kind::kConstant, &dtype, dims, std::move(read)},
                  Draft::Known::kFromFile);
}

ValueId Builder::Fill(const DType& dtype, const Dims& dims, double number) {
  return Table(dtype, dims, [number](int64_t) { return number; });
}

ValueId Builder::Constant(const DType& dtype, const Dims& dims, std::vector<double> numbers) {
  return Table(dtype, dims, [numbers = std::move(numbers)](int64_t i) { return numbers[i]; });
}

ValueId Builder::AddNode(Node::Kind kind, std::vector<ValueId> inputs, const DType& type,
                         const Dims& result, Node node) {
  CheckDims(result);
  if (Product(result) == 0) return Fill(type, result, 0);
  Draft::Known when = kind == Node::Kind::kOp ? Draft::Known::kInRun : Draft::Known::kFromFile;
  for (const ValueId input : inputs) {
    if (input != kAbsent) when = std::max(when, known(input));
  }
  node.kind = kind;
  node.name = name_;
  node.origin = origin_;
  node.inputs = std::move(inputs);
  node.output = AddValue({name_, Value::Kind::kComputed, &type, result, {}}, when);
  draft_.makers[node.output] = static_cast<int>(draft_.nodes.size());
  return draft_.nodes.emplace_back(std::move(node)).output;
}

void Builder::RequireOneType(ValueId a, ValueId b) const {
  Require(&dtype(a) == &dtype(b), "expected operands of one type, found {} and {}", dtype(a).name,
          dtype(b).name);
}

ValueId Builder::View(ValueId x, const Dims& to) {
  CheckDims(to);
  Require(Product(to) == elements(x), "cannot reshape {} to {}", Text(dims(x)), Text(to));
  if (dims(x) == to) return x;
  const Node* maker = Maker(x);
  if (maker != nullptr && maker->kind == Node::Kind::kView) return View(maker->inputs[0], to);
  return AddNode(Node::Kind::kView, {x}, dtype(x), to);
}

ValueId Builder::Copy(ValueId x, const Dims& to, const Dims& strides, int64_t offset) {
  CheckDims(to);
  Node node;
  node.offset = offset;
  for (size_t i = 0; i < to.size(); ++i) node.strides.push_back(to[i] == 1 ? 0 : strides[i]);
  if (Product(to) == elements(x) && node.strides == BroadcastStrides(to, to.size()))
    return View(x, to);
  return AddNode(Node::Kind::kCopy, {x}, dtype(x), to, std::move(node));
}

ValueId Builder::Transpose(ValueId x, const Dims& order) {
  const Dims from = dims(x);
  Dims axes(from.size());
  std::iota(axes.begin(), axes.end(), 0);
  Require(std::ranges::is_permutation(order, axes), "expected an order of {} axes, found {}",
          from.size(), Text(order));
  const Dims dense = BroadcastStrides(from, from.size());
  Dims to;
  Dims strides;
  for (const int64_t axis : order) {
    to.push_back(from[axis]);
    strides.push_back(dense[axis]);
  }
  return Copy(x, to, strides);
}

ValueId Builder::MoveAxis(ValueId x, int from, int to) {
  Dims order(rank(x));
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Transpose(x, order);
}

ValueId Builder::Expand(ValueId x, const Dims& to) {
  Require(Broadcast(dims(x), to) == to, "cannot broadcast {} to {}", Text(dims(x)), Text(to));
  return Copy(x, to, BroadcastStrides(dims(x), to.size()));
}

ValueId Builder::Slice(ValueId x, int axis, int64_t first, int64_t count) {
  Dims to = dims(x);
  Require(first >= 0 && count >= 0 && first + count <= to[axis],
          "cannot take {} elements from number {} on of an axis that has {}", count, first,
          to[axis]);
  const Dims strides = BroadcastStrides(to, to.size());
  to[axis] = count;
  return Copy(x, to, strides, first * strides[axis]);
}

ValueId Builder::Concat(const std::vector<ValueId>& parts, int axis) {
  Dims to = dims(parts[0]);
  to[axis] = 0;
  std::vector<ValueId> filled;
  for (const ValueId part : parts) {
    RequireOneType(parts[0], part);
    Dims expected = to;
    if (rank(part) == std::ssize(to)) expected[axis] = dims(part)[axis];
    Require(dims(part) == expected, "cannot join {} and {} along axis {}", Text(dims(parts[0])),
            Text(dims(part)), axis);
    to[axis] += expected[axis];
    CheckDims(to);
    if (elements(part) > 0) filled.push_back(part);
  }
  if (filled.size() == 1) return filled[0];
  Node node;
  node.axis = axis;
  return AddNode(Node::Kind::kConcat, filled, dtype(parts[0]), to, std::move(node));
}

ValueId Builder::Gather(ValueId x, ValueId indices, int axis) {
  Require(!dtype(indices).floating(), "expected whole numbers as indices, found {}",
          dtype(indices).name);
  Dims to = dims(x);
  const Dims picked = dims(indices);
  Require(to[axis] > 0 || elements(indices) == 0, "cannot index an empty axis");
  to.insert(to.erase(to.begin() + axis), picked.begin(), picked.end());
  Node node;
  node.axis = axis;
  return AddNode(Node::Kind::kGather, {x, indices}, dtype(x), to, std::move(node));
}

ValueId Builder::Cast(ValueId x, const DType& to) {
  if (&dtype(x) == &to) return x;
  if (&to == &Bool()) return Map(kNotEqual, {x, Scalar(x, 0)});
  return AddNode(Node::Kind::kMap, {x}, to, dims(x));
}

ValueId Builder::Map(Function function, const std::vector<ValueId>& inputs) {
  Dims to;
  for (const ValueId input : inputs) to = Broadcast(to, dims(input));
  const ValueId typical = inputs[function == kSelect ? 1 : 0];
  if (function != kPow) RequireOneType(typical, inputs.back());
  const bool compares = function >= kEqual && function <= kLessOrEqual;
  Node node;
  node.function = function;
  return AddNode(Node::Kind::kMap, inputs, compares ? Bool() : dtype(typical), to, std::move(node));
}

ValueId Builder::ZeroForNaN(ValueId x) {
  return Map(kSelect, {Map(kNotEqual, {x, x}), Scalar(x, 0), x});
}

ValueId Builder::Op(std::string_view id, std::vector<ValueId> inputs, const Dims& result,
                    std::vector<NodeAttribute> attributes) {
  const DType& type = dtype(inputs[0]);
  RequireSupport(type.floating(), fmt::format("{} of {}", origin_, type.name));
  Node node;
  node.op = id;
  node.attributes = std::move(attributes);
  for (const ValueId input : inputs) {
    if (input != kAbsent && node.op != "embedding") RequireOneType(inputs[0], input);
  }
  return AddNode(Node::Kind::kOp, std::move(inputs), type, result, std::move(node));
}

}  // namespace assay::importer
