// Calls the built-in ops through the C boundary, without the runner.
#ifndef ASSAY_TESTS_REFERENCE_DRIVER_H_
#define ASSAY_TESTS_REFERENCE_DRIVER_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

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

// An op's last inputs may be left out.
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

// Each call throws std::invalid_argument with the op's message if the op refuses.
class Driver {
 public:
  template <class Op>
  explicit Driver(const Op& op) : Driver(Op::kId, internal::ListAttributes(op)) {}
  Driver(const std::string& id, internal::AttributeList attributes);

  static std::vector<std::string> Ids();

  bool row_ranges() const { return op_.row_ranges != 0; }
  Shapes InputShapes(const Shape& dims) const;
  Shapes OutputShapes(const Shapes& inputs, double* flops = nullptr) const;
  void MakeInputs(Inputs& inputs, const std::string& recipe) const;
  // Gives every output. With `wanted`, which has ranges of elements for each, asks for those alone.
  // With `folding`, calls the op's Fold.
  std::vector<Result> Evaluate(Inputs inputs,
                               const std::vector<std::vector<AssayRange>>& wanted = {},
                               int threads = 1, const AssayFolding* folding = nullptr) const;
  Result operator()(Inputs inputs) const { return Evaluate(std::move(inputs)).front(); }

 private:
  void Call(AssayOpFunction function, AssayOpCall call) const;

  AssayOp op_;
  size_t inputs_;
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

// Every index of `shape`, in row-major order.
std::vector<Shape> Indices(const Shape& shape);

// Within `tolerance` times the larger of 1 and the expected value's size.
testing::AssertionResult Near(const Array& got, const Array& expected, double tolerance = 1e-12);

}  // namespace assay::test

#endif  // ASSAY_TESTS_REFERENCE_DRIVER_H_
