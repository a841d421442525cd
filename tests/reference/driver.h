// Calls the built-in ops through the C boundary, without the runner.
#ifndef ASSAY_TESTS_REFERENCE_DRIVER_H_
#define ASSAY_TESTS_REFERENCE_DRIVER_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "assay/dtype.h"
#include "assay/internal/attributes.h"
#include "assay/wanted.h"

namespace assay::test {

struct Array {
  // Zeros.
  static Array Of(const Shape& shape);
  // Indices wrap around, so an axis of 1 broadcasts. So do missing leading axes.
  double& operator()(const Shape& index);
  double operator()(const Shape& index) const;

  Shape shape;
  std::vector<double> values;
};

// `{}` stands for an optional input that is absent. The last ones may be left out.
using Inputs = std::vector<Array>;

struct Result : Array {
  std::vector<double> magnitude;
  std::vector<double> sensitivity;
  std::vector<double> staged;
  std::vector<double> typical_staged;
  std::multimap<int64_t, double> accepted;
  int64_t terms = -1;
  uint32_t flags = 0;
};

struct OperandInfo {
  std::string name;
  AssayDType dtype;  // The usual one, or else f32.
  uint32_t flags;
  bool present = true;
};

class Dice;

// Each call throws std::invalid_argument with the op's message if the op refuses.
class Driver {
 public:
  template <class Op>
  explicit Driver(const Op& op) : Driver(Op::kId, internal::ListAttributes(op)) {}
  Driver(const std::string& id, internal::AttributeList attributes);

  static std::vector<std::string> Ids();

  // A copy in which an operand has the element type T. Values are not rounded to it.
  template <class T>
  Driver As(const std::string& operand) const {
    Driver copy = *this;
    copy.Named(operand).dtype = ElementType<T>::kDType;
    return copy;
  }
  // A copy that lacks these optional operands. Their shapes, and so their arrays, are empty.
  Driver Without(const std::vector<std::string>& operands) const;

  const std::vector<OperandInfo>& inputs() const { return inputs_; }
  const std::vector<OperandInfo>& outputs() const { return outputs_; }
  bool row_ranges() const { return op_.row_ranges != 0; }
  Shapes InputShapes(const Shape& dims) const;
  Shapes OutputShapes(const Shapes& inputs, double* flops = nullptr) const;
  void MakeInputs(Inputs& inputs, const std::string& recipe, uint64_t seed = 0) const;
  // Values from `low` to 2, after MakeInputs. An optional input with an empty shape is absent.
  Inputs Draw(const Shapes& shapes, Dice& dice, const std::string& recipe = "",
              double low = 0.5) const;
  // Gives every output. With `wanted`, which has ranges of elements for each, asks for those alone.
  // With `folding`, calls the op's Fold.
  std::vector<Result> Evaluate(Inputs inputs,
                               const std::vector<std::vector<AssayRange>>& wanted = {},
                               int threads = 1, const AssayFolding* folding = nullptr) const;
  Result operator()(Inputs inputs) const { return Evaluate(std::move(inputs)).front(); }
  // The validator's objection to these outputs, or "accepted".
  std::string Verdict(Inputs inputs, std::vector<Array> outputs, double looseness = 0) const;

 private:
  OperandInfo& Named(const std::string& operand);
  void Call(AssayOpFunction function, AssayOpCall call) const;

  AssayOp op_;
  std::vector<OperandInfo> inputs_;
  std::vector<OperandInfo> outputs_;
  internal::AttributeList attributes_;
};

// Seeded, and the same with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  int64_t Between(int64_t low, int64_t high) { return low + engine_() % (high - low + 1); }
  bool Flip() { return Between(0, 1) == 1; }
  Shape Dims(int rank, int64_t low, int64_t high);
  Array Fill(const Shape& shape, double low = -2, double high = 2);

 private:
  std::mt19937_64 engine_;
};

// The op's objection to these shapes, or "accepted".
template <class Op>
std::string Refusal(const Op& op, const Shapes& inputs) {
  try {
    Driver(op).OutputShapes(inputs);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

// Every index of `shape`, in row-major order.
std::vector<Shape> Indices(const Shape& shape);

// Within `tolerance` times the larger of 1 and the expected value's size.
testing::AssertionResult Near(const Array& got, const Array& expected, double tolerance = 1e-12);

}  // namespace assay::test

#endif  // ASSAY_TESTS_REFERENCE_DRIVER_H_
