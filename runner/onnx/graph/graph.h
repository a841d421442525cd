// A Graph is a model that is ready to run: every shape is known and constants are folded. Each node
// is either an op, such as `matmul`, which a kernel computes, or one of five built-in steps, such
// as a copy, which the runner computes itself. The importer makes graphs, and workers run them.
#ifndef ASSAY_RUNNER_ONNX_GRAPH_GRAPH_H_
#define ASSAY_RUNNER_ONNX_GRAPH_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "runner/base/dtype.h"

namespace assay {

// An index into Graph::values.
using ValueId = int;
inline constexpr ValueId kAbsent = -1;

// A dense, row-major tensor of rank 0 to kMaxRank. It may be empty.
struct Value {
  enum class Kind {
    kComputed,  // By exactly one node.
    kInput,
    kConstant,  // A weight, or anything that follows from weights and shapes alone.
  };

  int64_t elements() const {
    int64_t count = 1;
    for (const int64_t dim : dims) count *= dim;
    return count;
  }
  size_t bytes() const { return dtype->Bytes(elements()); }

  std::string name;  // For messages; not unique.
  Kind kind = Kind::kComputed;
  const DType* dtype = nullptr;  // Of whole bytes. Truth values are u8, and 0 or 1.
  std::vector<int64_t> dims;
  // Writes the bytes() of an input or constant. Nothing is read, folded or generated before this is
  // called, and nothing is kept after. It may be called from several threads, and may outlive the
  // graph and its file. Throws InputError.
  std::function<void(std::byte*)> read;
};

// What a kMap step computes. Operands are a, b and c. The result is converted to the output's
// dtype, towards zero and wrapping around if that is an integer.
// clang-format off
enum class Function {
  kCast, kNeg, kAbs, kSign, kFloor, kCeil, kRound,  // kRound takes halves to even.
  kSqrt, kExp, kLog, kErf, kSin, kCos,
  kAdd, kSub, kMul, kDiv, kRemainder, kPow,  // kRemainder has the sign of a.
  kMin, kMax,                                // A NaN wins.
  kEqual, kNotEqual, kLess, kLessOrEqual,
  kSelect,  // a ? b : c
};
// clang-format on

// An attribute of an op, with the name and type that it has in include/assay/ops.
struct NodeAttribute {
  std::string name;
  std::variant<bool, int64_t, double, std::vector<int64_t>> value;
};

struct Node {
  enum class Kind {
    kOp,      // `op` and `attributes`. Its floating operands all have one dtype.
    kView,    // The input's bytes under other dimensions.
    kCopy,    // output[i, j, …] = input[offset + i · strides[0] + j · strides[1] + …]
    kConcat,  // The inputs, joined along `axis`.
    kGather,  // output[…, j…, …] = x[…, indices[j…], …] at `axis`. Negative ones count from the
              // end.
    kMap,  // `function` of up to three inputs, which broadcast as in NumPy.
  };

  std::vector<ValueId> outputs() const {
    std::vector<ValueId> all = {output};
    for (const ValueId further : further_outputs) all.push_back(further);
    return all;
  }

  Kind kind = Kind::kOp;
  std::string name;    // Of the ONNX node that it came from. Several nodes may share one.
  std::string origin;  // That node's type, such as "LayerNormalization".
  // An op's inputs are all that it declares, in order, with kAbsent for optional ones left out.
  std::vector<ValueId> inputs;
  ValueId output = kAbsent;
  // Those that an op declares after its first. Its optional outputs are never asked for.
  std::vector<ValueId> further_outputs;

  std::string op;                         // An id of the catalogue.
  std::vector<NodeAttribute> attributes;  // Those not listed have their defaults.
  std::vector<int64_t> strides;           // In elements, one for each axis of the output. Any sign.
  int64_t offset = 0;
  int axis = 0;
  Function function = Function::kCast;

  // For a fused op, these are the nodes that it replaced, in order, which the reference runs in its
  // place. None of them is fused, the last one makes `output`, and only outputs() are read outside.
  // They may read values that are not among `inputs`. Their constants of one element keep the
  // file's type, so that an epsilon survives a run in f16.
  std::vector<Node> unfused;
};

struct Graph {
  std::vector<Value> values;  // Each is used, if only by an unfused node or as an input.
  std::vector<Node> nodes;    // In an order that can be run. An output depends on each.
  std::vector<ValueId> inputs;
  // In the file's order and under the file's names. Each is computed, and none is listed twice.
  std::vector<ValueId> outputs;
  std::vector<Value> stored;     // What a data set expects of each output. Otherwise empty.
  const DType* dtype = nullptr;  // The main floating type, which goes into a test's id.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_ONNX_GRAPH_GRAPH_H_
