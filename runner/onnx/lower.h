// Lowering translates one node of an ONNX file into ops and built-in steps. Each type of node has a
// function for that, in one of the lower_*.cc files, which reads the node through a Call and adds
// to the graph through its Builder. To support another type, add such a function and a line in that
// file's table.
#ifndef ASSAY_RUNNER_ONNX_LOWER_H_
#define ASSAY_RUNNER_ONNX_LOWER_H_

#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "runner/onnx/builder.h"
#include "runner/onnx/onnx_file.h"

namespace assay::importer {

// One node of the file, as its lowering function sees it. It records which inputs and attributes
// the function asked for, and Finish refuses the node if any was left over, so that none is ignored
// by accident.
class Call {
 public:
  Call(Builder& builder, const FileNode& node, std::vector<ValueId> inputs, int64_t opset,
       uint64_t seed, bool in_loop);

  const FileNode& node() const { return node_; }
  int64_t opset() const { return opset_; }
  uint64_t seed() const { return seed_; }
  // Whether the node is in the body of a loop, and so is lowered once for each round.
  bool in_loop() const { return in_loop_; }

  // For an input that is left out, Optional returns kAbsent and In throws InputError.
  ValueId Optional(size_t index);
  ValueId In(size_t index);
  // Returns all inputs, of which there must be at least one.
  std::vector<ValueId> Inputs();
  // An input with at least `rank` axes.
  ValueId InOfRank(size_t index, int rank);
  // Returns the only element of an input whose value must be known while loading.
  double Number(size_t index);

  // Null for an attribute that is left out.
  const FileAttribute* Find(std::string_view name);
  int64_t Int(std::string_view name, std::optional<int64_t> usual = {});
  bool Flag(std::string_view name, bool usual = false) { return Int(name, usual ? 1 : 0) != 0; }
  double Real(std::string_view name, float usual);
  std::string Word(std::string_view name, std::string_view usual);
  // Reads a list from an attribute, or from the `input` that took its place in a later opset.
  std::optional<Dims> Ints(std::string_view name, std::optional<size_t> input = {});
  Dims NeededInts(std::string_view name, std::optional<size_t> input = {});
  // The attribute `axis`, checked against the rank of x.
  int Axis(ValueId x, int64_t usual);
  void Ignore(std::initializer_list<std::string_view> attributes);
  // Throws UnsupportedModel, as "Conv with three spatial axes", unless the condition holds.
  void Support(bool condition, std::string_view otherwise) const;

  bool Wants(size_t output) const;
  void Out(size_t output, ValueId value);
  // Returns a value for each of the node's outputs. Throws UnsupportedModel unless every input,
  // attribute and output has been dealt with.
  std::vector<ValueId> Finish() const;

  Builder& b;

 private:
  const FileNode& node_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  int64_t opset_;
  uint64_t seed_;
  bool in_loop_;
  std::set<size_t> seen_inputs_;
  std::set<std::string, std::less<>> seen_attributes_;
};

struct Lowering {
  std::string_view type;
  ValueId (*lower)(Call&);  // Returns the first output.
};

std::span<const Lowering> ConstantLowerings();
std::span<const Lowering> ElementwiseLowerings();
std::span<const Lowering> ShapeLowerings();
std::span<const Lowering> IndexLowerings();
std::span<const Lowering> ReductionLowerings();
std::span<const Lowering> NormLowerings();
std::span<const Lowering> ProductLowerings();
std::span<const Lowering> WindowLowerings();
std::span<const Lowering> ResizeLowerings();

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_LOWER_H_
