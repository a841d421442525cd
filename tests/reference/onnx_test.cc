// The references against ONNX's published vectors. ONNX 1.12 has none for gelu, silu, swiglu,
// rms_norm, add_rms_norm, rope or attention; the last tests compose what its other vectors allow.
#include <onnx/onnx_pb.h>

#include <cstring>
#include <filesystem>
#include <numbers>
#include <regex>

#include "assay/ops.h"
#include "tests/reference/driver.h"
#include "tests/support/paths.h"

namespace assay::test {
namespace {

namespace fs = std::filesystem;

// The vectors were computed in f32.
constexpr double kTolerance = 2e-5;

Array ToArray(const onnx::TensorProto& tensor) {
  Array array = Array::Of({tensor.dims().begin(), tensor.dims().end()});
  const auto read = [&]<class T>(T value) {
    if (tensor.raw_data().size() != array.values.size() * sizeof value) {
      throw std::runtime_error("unexpected encoding of " + tensor.name());
    }
    for (size_t i = 0; i < array.values.size(); ++i) {
      std::memcpy(&value, tensor.raw_data().data() + i * sizeof value, sizeof value);
      array.values[i] = value;
    }
  };
  tensor.data_type() == onnx::TensorProto::INT64 ? read(int64_t{}) : read(float{});
  return array;
}

template <class Message>
Message Read(const fs::path& file) {
  Message message;
  if (!message.ParseFromString(Contents(file))) throw std::runtime_error(file);
  return message;
}

// A model of one node, with its inputs and its first output.
struct Vector {
  explicit Vector(const fs::path& name) {
    const fs::path folder = ASSAY_ONNX_VECTORS / name;
    const auto graph = Read<onnx::ModelProto>(folder / "model.onnx").graph();
    const auto data = [&](const std::string& file) {
      return ToArray(Read<onnx::TensorProto>(folder / "test_data_set_0" / (file + ".pb")));
    };
    node = graph.node(0);
    int next = 0;
    for (const std::string& input : node.input()) {
      const auto stored = std::ranges::find(graph.initializer(), input, &onnx::TensorProto::name);
      inputs.push_back(stored != graph.initializer().end()
                           ? ToArray(*stored)
                           : data("input_" + std::to_string(next++)));
    }
    output = data("output_0");
  }

  const onnx::AttributeProto* Find(const std::string& name) const {
    const auto found = std::ranges::find(node.attribute(), name, &onnx::AttributeProto::name);
    return found == node.attribute().end() ? nullptr : &*found;
  }
  int64_t Integer(const std::string& name, int64_t usual) const {
    return Find(name) != nullptr ? Find(name)->i() : usual;
  }
  float Real(const std::string& name, float usual) const {
    return Find(name) != nullptr ? Find(name)->f() : usual;
  }
  Shape Integers(const std::string& name, const Shape& usual) const {
    const onnx::AttributeProto* found = Find(name);
    return found != nullptr ? Shape(found->ints().begin(), found->ints().end()) : usual;
  }

  template <class Op>
  void ReadWindow(Op& op) const {
    op.strides = Integers("strides", op.strides);
    op.dilations = Integers("dilations", op.dilations);
    op.pads = Integers("pads", op.pads);
    if constexpr (requires { op.window; }) {
      op.window = Integers("kernel_shape", {});
      op.ceil_mode = Integer("ceil_mode", 0) != 0;
    }
    if (Find("auto_pad") == nullptr) return;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t total = (output.shape[2 + axis] - 1) * op.strides[axis] +
                            Integers("kernel_shape", {})[axis] - inputs[0].shape[2 + axis];
      op.pads[axis] = Find("auto_pad")->s() == "SAME_UPPER" ? total / 2 : (total + 1) / 2;
      op.pads[2 + axis] = total - op.pads[axis];
    }
  }

  onnx::NodeProto node;
  Inputs inputs;
  Array output;
};

// Joins the axes from `first` on.
void Flatten(Array& array, int64_t first) {
  if (first < 0) first += std::ssize(array.shape);
  const Shape joined(array.shape.begin() + first, array.shape.end());
  array.shape.resize(first);
  array.shape.push_back(std::ssize(Array::Of(joined).values));
}

Array AxisLast(const Array& array, int64_t axis) {
  const auto moved = [&](Shape shape) {
    const auto at = shape.begin() + (axis < 0 ? axis + std::ssize(shape) : axis);
    std::rotate(at, at + 1, shape.end());
    return shape;
  };
  Array result = Array::Of(moved(array.shape));
  for (const Shape& index : Indices(array.shape)) result(moved(index)) = array(index);
  return result;
}

// `translate` gives the op, and may bring the vector into its form. Expects `count` vectors or
// more.
template <class Translate>
void Check(const std::string& pattern, int count, Translate translate) {
  const std::regex names("test_(" + pattern + ")");
  for (const char* set : {"node", "pytorch-converted"}) {
    for (const auto& entry : fs::directory_iterator(fs::path(ASSAY_ONNX_VECTORS) / set)) {
      const std::string name = entry.path().filename();
      if (name.find("expanded") != std::string::npos || !std::regex_match(name, names)) continue;
      Vector vector(entry.path());
      const Driver driver(translate(vector));
      EXPECT_TRUE(Near(driver(vector.inputs), vector.output, kTolerance)) << name;
      --count;
    }
  }
  EXPECT_LE(count, 0) << "vectors are missing for " << pattern;
}

template <class Op>
Op Plain(Vector& /*vector*/) {
  return {};
}

template <class Op>
Op AlongAxis(Vector& vector) {
  const int64_t axis = vector.Integer("axis", -1);
  vector.inputs[0] = AxisLast(vector.inputs[0], axis);
  vector.output = AxisLast(vector.output, axis);
  return {};
}

template <class Op>
Op Reducing(Vector& vector) {
  const int64_t axis = vector.inputs.size() > 1
                           ? static_cast<int64_t>(vector.inputs[1].values.at(0))
                           : vector.Integers("axes", {}).at(0);
  vector.inputs = {AxisLast(vector.inputs[0], axis)};
  vector.output = AxisLast(vector.output, axis);
  return {};
}

template <class Op>
Op Windowed(Vector& vector) {
  Op op;
  vector.ReadWindow(op);
  if constexpr (requires { op.groups; }) op.groups = vector.Integer("group", 1);
  if constexpr (requires { op.count_include_pad; }) {
    op.count_include_pad = vector.Integer("count_include_pad", 0) != 0;
  }
  return op;
}

TEST(OnnxVectors, Arithmetic) {
  Check("add(_bcast)?", 2, Plain<Add>);
  Check("sub(_bcast|_example)?", 3, Plain<Sub>);
  Check("mul(_bcast|_example)?", 3, Plain<Mul>);
  Check("div(_bcast|_example)?", 3, Plain<Div>);
}

TEST(OnnxVectors, Activations) {
  Check("relu|ReLU", 2, Plain<Relu>);
  Check("[sS]igmoid(_example)?", 3, Plain<Sigmoid>);
  Check("[tT]anh(_example)?", 3, Plain<Tanh>);
  Check("hardswish", 1, Plain<HardSwish>);
  Check("hardsigmoid.*", 3, [](Vector& vector) {
    return HardSigmoid{{}, vector.Real("alpha", 0.2F), vector.Real("beta", 0.5F)};
  });
}

TEST(OnnxVectors, Products) {
  Check("matmul_[234]d", 3, Plain<MatMul>);
  Check("gemm_.*|Linear", 12, [](Vector& vector) {
    return Gemm{vector.Integer("transA", 0) != 0, vector.Integer("transB", 0) != 0,
                vector.Real("alpha", 1), vector.Real("beta", 1)};
  });
  Check("(basic_)?conv_with.*|Conv2d.*", 17, Windowed<Conv>);
}

TEST(OnnxVectors, Pools) {
  Check("maxpool_2d_(?!uint8).*|MaxPool2d", 11, Windowed<MaxPool>);
  Check("averagepool_2d_.*|AvgPool2d.*", 13, Windowed<AveragePool>);
  Check("globalaveragepool.*", 2, Plain<GlobalAveragePool>);
  Check("globalmaxpool.*", 2, Plain<GlobalMaxPool>);
}

TEST(OnnxVectors, Norms) {
  Check("batchnorm_(epsilon|example)|BatchNorm.*", 7,
        [](Vector& vector) { return BatchNorm{vector.Real("epsilon", 1e-5F)}; });
  Check("layer_normalization_.*", 19, [](Vector& vector) {
    Flatten(vector.inputs[0], vector.Integer("axis", -1));
    Flatten(vector.inputs[1], 0);
    Flatten(vector.inputs[2], 0);
    Flatten(vector.output, vector.Integer("axis", -1));
    return LayerNorm{vector.Real("epsilon", 1e-5F)};
  });
}

TEST(OnnxVectors, SoftmaxesAndReductions) {
  Check("softmax_.*", 9, AlongAxis<Softmax>);
  Check("log_?softmax_.*", 9, AlongAxis<LogSoftmax>);
  const std::string kept = "_(negative_axes_)?keepdims_(example|random)";
  // The fourth vector of this name reduces over no axis.
  Check("reduce_sum_(keepdims_.*|negative_axes_keepdims_example)", 3, Reducing<ReduceSum>);
  Check("reduce_mean" + kept, 4, Reducing<ReduceMean>);
  Check("reduce_max" + kept, 4, Reducing<ReduceMax>);
  Check("reduce_min" + kept, 4, Reducing<ReduceMin>);
}

TEST(OnnxVectors, Embedding) { Check("Embedding.*", 2, Plain<Embedding>); }

// Replaces each x and f(x) of a vector with `change(x, f(x))`.
template <class Op, class Change>
void CheckComposed(const std::string& name, const Op& op, Change change) {
  Check(name, 1, [&](Vector& vector) {
    for (size_t i = 0; i < vector.output.values.size(); ++i) {
      change(vector.inputs[0].values[i], vector.output.values[i]);
    }
    return op;
  });
}

TEST(ComposedOnnxVectors, GeluFromErf) {
  CheckComposed("erf", Gelu(), [](double& x, double& y) {
    x *= std::numbers::sqrt2;
    y = x / 2 * (1 + y);
  });
}

TEST(ComposedOnnxVectors, GeluFromTanh) {
  CheckComposed("tanh", Gelu{{}, true}, [](double& x, double& y) {
    // Solves the cubic for the input that gives tanh this argument.
    const double target = x / std::sqrt(2 / std::numbers::pi);
    for (int i = 0; i < 50; ++i) x -= (x + 0.044715 * x * x * x - target) / (1 + 0.134145 * x * x);
    y = x / 2 * (1 + y);
  });
}

TEST(ComposedOnnxVectors, SiluFromSigmoid) {
  CheckComposed("sigmoid", Silu(), [](double& x, double& y) { y *= x; });
}

// Without the mean and the bias, the two norms are one.
TEST(ComposedOnnxVectors, RmsNormFromLayerNorm) {
  Check("layer_normalization_.*_negative_1.*", 3, [](Vector& vector) {
    const Array mean = Driver(ReduceMean())({vector.inputs[0]});
    for (const Shape& index : Indices(vector.output.shape)) {
      vector.inputs[0](index) -= mean(index);
      vector.output(index) -= vector.inputs[2](index);
    }
    vector.inputs.pop_back();
    return RmsNorm{vector.Real("epsilon", 1e-5F)};
  });
}

// With identity matrices for keys and values, attention is a softmax of the queries.
TEST(ComposedOnnxVectors, AttentionFromSoftmax) {
  Check("softmax_(axis_2|large_number)", 2, [](Vector& vector) {
    Array& q = vector.inputs[0];
    const int64_t width = q.shape.back();
    vector.output.shape = q.shape = {1, 1, std::ssize(q.values) / width, width};
    Array identity = Array::Of({1, 1, width, width});
    for (int64_t i = 0; i < width; ++i) identity({0, 0, i, i}) = 1;
    vector.inputs.resize(3, identity);
    return Attention{.scale = 1};
  });
}

}  // namespace
}  // namespace assay::test
