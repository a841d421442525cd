#include "tests/measure/model/small_models.h"

#include "runner/base/text.h"
#include "runner/onnx/schema.pb.h"
#include "runner/results/result_file.h"

namespace assay::test {
namespace {

using Sizes = std::vector<int64_t>;

class Writer {
 public:
  // A size of zero is dynamic.
  explicit Writer(const Sizes& input) {
    model_.set_ir_version(8);
    model_.add_opset_import()->set_version(17);
    schema::ValueInfoProto& x = *model_.mutable_graph()->add_input();
    x.set_name("x");
    auto& type = *x.mutable_type()->mutable_tensor_type();
    type.set_elem_type(schema::TensorProto::FLOAT);
    for (const int64_t size : input) {
      auto& dim = *type.mutable_shape()->add_dim();
      dim.set_dim_value(size);
      if (size == 0) dim.set_dim_param(type.shape().dim_size() == 1 ? "batch" : "sequence");
    }
  }

  std::string Op(const char* type, const std::vector<std::string>& inputs) {
    last_ = model_.mutable_graph()->add_node();
    last_->set_op_type(type);
    last_->set_name(scope + "/" + type);
    last_->mutable_input()->Add(inputs.begin(), inputs.end());
    last_->add_output("v" + std::to_string(++count_));
    return last_->output(0);
  }
  std::string Op(const char* type, const std::vector<std::string>& inputs, const char* name,
                 const Sizes& values) {
    std::string output = Op(type, inputs);
    Attribute(name, schema::AttributeProto::INTS).mutable_ints()->Add(values.begin(), values.end());
    return output;
  }
  schema::AttributeProto& Attribute(const char* name, schema::AttributeProto::AttributeType type) {
    schema::AttributeProto& attribute = *last_->add_attribute();
    attribute.set_name(name);
    attribute.set_type(type);
    return attribute;
  }

  std::string Weight(const Sizes& dims, float scale, float mean = 0) {
    std::string output = Op("RandomNormal", {}, "shape", dims);
    Attribute("scale", schema::AttributeProto::FLOAT).set_f(scale);
    Attribute("mean", schema::AttributeProto::FLOAT).set_f(mean);
    return output;
  }
  std::string Real(float value) {
    std::string output = Op("Constant", {});
    Attribute("value_float", schema::AttributeProto::FLOAT).set_f(value);
    return output;
  }
  std::string Slice(const std::string& x, int64_t axis, int64_t begin, int64_t end) {
    const auto whole = [&](int64_t value) { return Op("Constant", {}, "value_ints", {value}); };
    return Op("Slice", {x, whole(begin), whole(end), whole(axis)});
  }
  std::string RmsNorm(const std::string& name, const std::string& x) {
    scope = name;
    const std::string mean = Op("ReduceMean", {Op("Pow", {x, Real(2)})}, "axes", {-1});
    const std::string unit = Op("Div", {x, Op("Sqrt", {Op("Add", {mean, Real(1e-6F)})})});
    std::string y = Op("Mul", {unit, Weight({64}, 0.1F, 1)});
    scope = "";
    return y;
  }

  std::string Finish() {
    last_->set_output(0, "y");
    model_.mutable_graph()->add_output()->set_name("y");
    return model_.SerializeAsString();
  }

  std::string scope;

 private:
  schema::ModelProto model_;
  schema::NodeProto* last_ = nullptr;
  int count_ = 0;
};

std::string Block() {
  Writer w({0, 0, 64});
  const std::string up = w.Op("MatMul", {w.RmsNorm("first", "x"), w.Weight({64, 128}, 0.125F)});
  // Its outputs are far larger than the generated inputs of a kernel test.
  const std::string down = w.Op("MatMul", {w.Op("Relu", {up}), w.Weight({128, 64}, 4)});
  const std::string y = w.RmsNorm("second", w.Op("Add", {"x", down}));
  const std::string turned = w.Op("Concat", {w.Slice(y, 2, 32, 64), w.Slice(y, 2, 0, 32)});
  w.Attribute("axis", schema::AttributeProto::INT).set_i(2);
  w.Op("MatMul", {w.Op("Transpose", {turned}, "perm", {0, 2, 1}), y});
  return w.Finish();
}

std::string LongSum() {
  Writer w({16, 4096});
  w.Op("MatMul", {"x", w.Weight({4096, 64}, 1.0F / 64)});
  return w.Finish();
}

std::string Chain() {
  Writer w({0, 4096});
  std::string x = "x";
  for (int i = 0; i < 20; ++i) x = w.Op("Relu", {x});
  w.Slice(x, 1, 0, 2048);
  return w.Finish();
}

std::string Steep() {
  Writer w({8, 64});
  w.Op("MatMul", {w.Op("MatMul", {"x", w.Weight({64, 64}, 100)}), w.Weight({64, 64}, 100)});
  return w.Finish();
}

}  // namespace

SmallModels::SmallModels() {
  folder.Write("block.onnx", Block());
  folder.Write("long_sum.onnx", LongSum());
  folder.Write("chain.onnx", Chain());
  folder.Write("steep.onnx", Steep());
}

Outcome SmallModels::Rerun(const std::string& command) const {
  const TempFolder results;
  const std::string here = ShellQuote(folder.path().string());
  Outcome outcome = Shell("cd " + here + " && TMPDIR=" + here + " " + command + " --json " +
                          ShellQuote(results / "r.json"));
  if (std::filesystem::exists(results / "r.json"))
    outcome.results = ReadResults(results / "r.json");
  return outcome;
}

Outcome SmallModels::Plain(const std::string& arguments, const std::string& variables) const {
  return Rerun(variables + " " + AssayProgram() + " " + arguments);
}

Outcome SmallModels::Probing(const std::string& arguments) const {
  return Plain("--plugin " + ShellQuote(TestPlugin("probes")) + " " + arguments);
}

}  // namespace assay::test
