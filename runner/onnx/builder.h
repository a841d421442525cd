// The importer makes its graph through a Builder, one node at a time. The builder works out the
// shape and type of each result, and throws InputError where the operands do not fit.
#ifndef ASSAY_RUNNER_ONNX_BUILDER_H_
#define ASSAY_RUNNER_ONNX_BUILDER_H_

#include <functional>
#include <string>
#include <vector>

#include "runner/onnx/basics.h"

namespace assay::importer {

// A graph in the making. It may have dead nodes and nodes on constants, and need not be in order.
struct Draft : Graph {
  // The earliest time at which a value can be known. Only steps are computed early, never ops.
  enum class Known {
    kFromFile,     // It will be folded.
    kFromDataSet,  // It may give a shape, but is computed again in the run.
    kInRun,
  };

  // Computes a value now, by running the built-in steps that lead to it from constants and inputs.
  // Throws InputError if that needs an op, or more than `limit` bytes in all.
  void Evaluate(ValueId id, std::byte* to, size_t limit) const;

  // These two are indexed by ValueId.
  std::vector<Known> known;
  std::vector<int> makers;  // The index in `nodes` of the node that makes the value, or -1.
};

class Builder {
 public:
  Draft& draft() { return draft_; }
  // The nodes and values made from now on get this name.
  void Describe(std::string name, std::string origin);

  // This returns a copy, because adding a node may move the values.
  Dims dims(ValueId x) const { return draft_.values[x].dims; }
  int rank(ValueId x) const { return static_cast<int>(draft_.values[x].dims.size()); }
  int64_t elements(ValueId x) const { return draft_.values[x].elements(); }
  const DType& dtype(ValueId x) const { return *draft_.values[x].dtype; }
  Draft::Known known(ValueId x) const { return draft_.known[x]; }
  bool IsConstant(ValueId x) const { return known(x) == Draft::Known::kFromFile; }
  // The node that makes x, or null for an input or a constant of the file.
  const Node* Maker(ValueId x) const;
  // The elements of a value that must be known while loading, such as a shape.
  std::vector<double> Numbers(ValueId x) const;
  // The elements of any value that depends on no op. The inputs must have been seeded.
  std::vector<double> SeededNumbers(ValueId x) const;

  ValueId AddValue(Value value, Draft::Known known);
  // A constant whose element i is at(i).
  ValueId Table(const DType& dtype, const Dims& dims, std::function<double(int64_t)> at);
  ValueId Fill(const DType& dtype, const Dims& dims, double number);
  ValueId Constant(const DType& dtype, const Dims& dims, std::vector<double> numbers);
  ValueId Scalar(ValueId like, double number) { return Fill(dtype(like), {}, number); }

  // These add built-in steps. Each returns its input if there is nothing to do, and a constant if
  // the result is empty.
  ValueId View(ValueId x, const Dims& to);
  ValueId Copy(ValueId x, const Dims& to, const Dims& strides, int64_t offset = 0);
  ValueId Transpose(ValueId x, const Dims& order);
  ValueId MoveAxis(ValueId x, int from, int to);
  ValueId Expand(ValueId x, const Dims& to);
  ValueId Slice(ValueId x, int axis, int64_t first, int64_t count);
  ValueId Concat(const std::vector<ValueId>& parts, int axis);
  ValueId Gather(ValueId x, ValueId indices, int axis);
  ValueId Cast(ValueId x, const DType& to);
  ValueId Map(Function function, const std::vector<ValueId>& inputs);
  ValueId ZeroForNaN(ValueId x);
  // Adds an op, which a kernel will compute. The caller must have checked the shapes. The output
  // has the type of the first input.
  ValueId Op(std::string_view id, std::vector<ValueId> inputs, const Dims& result,
             std::vector<NodeAttribute> attributes = {});

 private:
  ValueId AddNode(Node::Kind kind, std::vector<ValueId> inputs, const DType& type,
                  const Dims& result, Node node = {});
  void RequireOneType(ValueId a, ValueId b) const;

  Draft draft_;
  std::string name_;
  std::string origin_;
};

// Returns a Value::read function that works a chunk at a time: make(first, numbers) gives the
// elements from `first` on.
std::function<void(std::byte*)> Chunked(const DType& dtype, int64_t elements,
                                        std::function<void(int64_t, std::span<double>)> make);
// The same for a value whose element i is at(i).
std::function<void(std::byte*)> Tabulated(const DType& dtype, int64_t elements,
                                          std::function<double(int64_t)> at);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_BUILDER_H_
