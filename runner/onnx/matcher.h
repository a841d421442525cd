// What the fusions share: reading a draft backwards from one node, the root, and replacing it.
#ifndef ASSAY_RUNNER_ONNX_MATCHER_H_
#define ASSAY_RUNNER_ONNX_MATCHER_H_

#include <optional>
#include <vector>

#include "runner/onnx/builder.h"

namespace assay::importer {

// coefficient · Π factors / Π divisors.
struct Factors {
  double coefficient = 1;
  std::vector<ValueId> factors;
  std::vector<ValueId> divisors;
};

class Matcher {
 public:
  // `run_type` may be null.
  Matcher(Builder& builder, const DType* run_type);

  // Moves to the next root, from the last node to the first, so that larger patterns win.
  bool Next();
  Node root() const { return b.draft().nodes[root_]; }
  // The root's type, which a fused op's operands must have.
  const DType& type() const { return *type_; }

  // The node that makes x, looking through casts between floating types. Null for a constant. It
  // lasts until the builder makes another.
  const Node* Maker(ValueId x) const;
  // Null unless it is of this kind.
  const Node* Maker(ValueId x, Function function) const;
  const Node* Maker(ValueId x, std::string_view op) const;
  // x as it was before it was cast from type(), if it was.
  ValueId Uncast(ValueId x) const;
  // Whether only one node reads x, and what x was cast from.
  bool IsPrivate(ValueId x) const;
  // The number in a constant of one element.
  std::optional<double> Scalar(ValueId x) const;
  // The other operand of the `function` that makes x from it and one number, or kAbsent.
  ValueId Beside(ValueId x, Function function, double& number) const;
  // The y of x = y · c or y / c, which changes `factor` likewise, or kAbsent.
  ValueId Unscaled(ValueId x, double& factor) const;
  // Takes x apart, as far as nothing else reads the parts.
  Factors Factorise(ValueId x) const;
  // Whether a constant of the file is `exact` but for rounding.
  bool Near(double given, double exact) const;

  // The nodes from `leaves` and constants to the root, in order. Empty if they cannot go: something
  // else reads them, or they round to a narrower type.
  std::vector<int> Region(const std::vector<ValueId>& leaves) const;
  // `fused` is a new op that computes the root's elements, and `result` is it or is made from it.
  void Replace(const std::vector<int>& region, ValueId fused, ValueId result);

  Builder& b;

 private:
  const Node* FloatingCast(ValueId x) const;
  void Factorise(ValueId x, bool divides, int depth, Factors& into) const;

  const DType* run_type_;
  const DType* type_ = nullptr;
  int root_;
  std::vector<int> readers_;  // By value, among the nodes that are needed. An output has one more.
  std::vector<bool> replaced_;
};

// Each replaces the root if it ends such a pattern, and says whether it did.
bool FuseAttention(Matcher& m);
bool FuseGelu(Matcher& m);
bool FuseNorm(Matcher& m);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_MATCHER_H_
