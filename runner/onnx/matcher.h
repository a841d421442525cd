// Exporters spell a norm, a GELU or an attention as many small nodes. A fusion finds such a pattern
// and replaces it by one op, so that a kernel for that op can be tested in the model.
//
// The Matcher holds what the fusions share. It visits each node of a draft as the possible last
// node of a pattern, called the root, and lets a fusion look backwards from there.
#ifndef ASSAY_RUNNER_ONNX_MATCHER_H_
#define ASSAY_RUNNER_ONNX_MATCHER_H_

#include <functional>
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
  // `run_type` is the dtype that the model will be converted to, or null if it keeps its own.
  Matcher(Builder& builder, const DType* run_type);

  // Moves to the next root, from the last node to the first, so that larger patterns win.
  bool Next();
  Node root() const { return b.draft().nodes[root_]; }
  // The root's type, which a fused op's operands must have.
  const DType& type() const { return *type_; }

  // The node that makes x, looking through casts between floating types. Null for a constant. It
  // lasts until the builder makes another.
  const Node* Maker(ValueId x) const;
  // These return that node only if it computes `function` or `op`, and otherwise null.
  const Node* Maker(ValueId x, Function function) const;
  const Node* Maker(ValueId x, std::string_view op) const;
  // If x is a cast of a value of type(), returns that value, and otherwise x.
  ValueId Uncast(ValueId x) const;
  // Whether x has only one reader, and so has each value that it was cast from.
  bool IsPrivate(ValueId x) const;
  // The number in a constant of one element.
  std::optional<double> Scalar(ValueId x) const;
  // If x is `function` of a value and a constant number, sets `number` and returns that value.
  // Otherwise returns kAbsent.
  ValueId Beside(ValueId x, Function function, double& number) const;
  // If x is y · c or y / c for a constant c, multiplies or divides `factor` by c and returns y.
  // Otherwise returns kAbsent.
  ValueId Unscaled(ValueId x, double& factor) const;
  // Splits x into factors and divisors, as far as nothing else reads the partial products.
  Factors Factorise(ValueId x) const;
  // Whether a constant of the file is `exact` but for rounding.
  bool Near(double given, double exact) const;

  // Returns the nodes that lead from `leaves` and constants to the root, in order. It is empty if
  // they cannot be replaced, because something else reads them or they round to a narrower type.
  std::vector<int> Region(const std::vector<ValueId>& leaves) const;
  // Replaces the nodes of `region`. `fused` is a new op that computes the root's elements, and
  // `result`, which takes the root's place, is that op's output or is made from it. If the op has
  // the elements in another order, `arrange` adds the one step that puts the root's into that
  // order.
  void Replace(const std::vector<int>& region, ValueId fused, ValueId result,
               const std::function<ValueId(ValueId)>& arrange = {});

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
bool FuseRope(Matcher& m);
bool FuseSilu(Matcher& m);
bool FuseSwiGlu(Matcher& m);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_MATCHER_H_
