#include "runner/onnx/onnx_model.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/onnx/graph/steps.h"
#include "runner/onnx/matcher.h"
#include "runner/onnx/passes.h"

namespace assay {
namespace {

using importer::Dims;
using importer::OnnxFile;
using importer::Require;

// Puts `place` in front of the action's refusal.
template <class Action>
auto Naming(const std::string& place, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(Printable(place + ": " + error.what()));
  }
}

std::string ShapeText(const std::vector<std::string>& names, const Dims& sizes) {
  std::vector<std::string> parts(names.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = fmt::format("{}={}", names[i], sizes[i]);
  return fmt::format("{}", fmt::join(parts, ","));
}

Value StoredTensor(const std::filesystem::path& data_set, const char* kind, size_t index) {
  const std::filesystem::path file = data_set / fmt::format("{}_{}.pb", kind, index);
  try {
    return importer::ReadTensorFile(file);
  } catch (const UnsupportedModel&) {
    throw;
  } catch (const InputError& error) {
    throw InputError(Shown(file) + ": " + error.what());
  }
}

// NumPy has no bf16, so older data sets hold its bits as u16.
void Reinterpret(Value& stored, const DType& declared) {
  if (&declared == &GetDType("bf16") && stored.dtype == &GetDType("u16")) stored.dtype = &declared;
  if (&declared == &GetDType("u8") && stored.dtype == &importer::Bool()) stored.dtype = &declared;
}

Value Input(const importer::FileInput& declared, size_t index, const Dims& shape,
            const std::filesystem::path& data_set) {
  Value input;
  if (declared.dtype != nullptr && !data_set.empty()) {
    input = StoredTensor(data_set, "input", index);
    Reinterpret(input, *declared.dtype);
    Require(input.dtype == declared.dtype, "expected {} in input_{}.pb of {}, found {}",
            declared.dtype->name, index, Shown(data_set), input.dtype->name);
  } else if (declared.dtype != nullptr) {
    Require(declared.has_shape, "expected the input `{}` to declare its axes, found none",
            declared.name);
    input.dtype = declared.dtype;
    for (const int64_t dim : declared.dims) input.dims.push_back(dim < 0 ? shape[-1 - dim] : dim);
  }
  input.name = declared.name;
  input.kind = Value::Kind::kInput;
  return input;
}

void FusePatterns(importer::Builder& builder, const LoadOptions& options) {
  std::vector fusions = {importer::FuseAttention, importer::FuseNorm, importer::FuseGelu};
  if (options.fusions.contains("rope")) fusions.push_back(importer::FuseRope);
  if (options.fusions.contains("swiglu")) fusions.push_back(importer::FuseSwiGlu);
  if (options.fusions.contains("silu")) fusions.push_back(importer::FuseSilu);
  for (importer::Matcher matcher(builder, options.dtype); matcher.Next();) {
    for (const auto fuse : fusions) {
      if (fuse(matcher)) break;
    }
  }
}

Graph Import(const OnnxFile& file, const Dims& shape, const LoadOptions& options) {
  std::vector<Value> inputs(file.graph.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = Input(file.graph.inputs[i], i, shape, options.data_set);
  importer::Builder builder;
  LowerFile(file, inputs, options.seed, builder);
  SeedInputs(builder.draft(), options.seed);
  if (options.fuse) FusePatterns(builder, options);
  Graph graph = Finish(std::move(builder), file.graph.outputs, options.dtype);
  if (options.fuse && options.fusions.contains("add_rms_norm")) importer::FuseAddRmsNorm(graph);
  int64_t elements = 0;
  for (const ValueId output : graph.outputs) {
    elements += graph.values[output].elements();
    if (options.data_set.empty()) continue;
    graph.stored.push_back(StoredTensor(options.data_set, "output", graph.stored.size()));
    Reinterpret(graph.stored.back(), *graph.values[output].dtype);
    importer::RequireSupport(graph.stored.back().dtype != &Float64(), "type f64");
  }
  Require(elements > 0 || !options.data_set.empty(),
          "all outputs are empty, so there is nothing to check");
  return graph;
}

}  // namespace

const std::vector<OptionalFusion>& OptionalFusions() {
  static const std::vector<OptionalFusion> kAll = {
      {"add_rms_norm", {"add", "rms_norm"}},
      {"rope", {"add", "mul"}},
      {"silu", {"mul", "sigmoid"}},
      {"swiglu", {"mul", "sigmoid", "silu"}},
  };
  return kAll;
}

OnnxModel::OnnxModel(const std::filesystem::path& file)
    : file_(Naming(Shown(file),
                   [&] { return std::make_shared<OnnxFile>(importer::ReadOnnxFile(file)); })) {}

const std::vector<std::string>& OnnxModel::dynamic_dims() const { return file_->dynamic_dims; }

std::vector<int64_t> OnnxModel::DefaultShape() const {
  constexpr int64_t kLength = 33;  // One past a whole number of vectors.
  Dims shape(dynamic_dims().size(), kLength);
  if (!shape.empty()) shape[0] = 1;
  return shape;
}

std::vector<int64_t> OnnxModel::ParseShape(std::string_view text) const {
  return Naming(fmt::format("--shape {} for {}", text, Shown(file_->path)), [&] {
    const std::vector<std::string>& names = dynamic_dims();
    Require(!names.empty(),
            "the model has no dynamic dimensions; leave --shape out, or export it with some");
    Dims shape = DefaultShape();
    const std::string expected = fmt::format("{}, as in {} or {}", Count(std::ssize(names), "size"),
                                             DimsText(shape), ShapeText(names, shape));
    if (text.find('=') == std::string_view::npos) shape = ParseDims(text, expected);
    std::set<std::string> given;
    for (const std::string& part :
         text.find('=') != std::string_view::npos ? Split(text, ',') : std::vector<std::string>()) {
      const size_t equals = part.rfind('=');
      Require(equals != std::string::npos, "expected NAME=SIZE, found `{}`", part);
      const std::string name(Trim(std::string_view(part).substr(0, equals)));
      const auto found = std::ranges::find(names, name);
      Require(found != names.end(), "expected any of {}, found `{}`{}",
              fmt::format("{}", fmt::join(names, ", ")), name, DidYouMean(name, names));
      Require(given.insert(name).second, "{} is given twice", name);
      const Dims size = ParseDims(part.substr(equals + 1), "a whole number for " + name);
      Require(size.size() == 1, "expected one size for {}, found {}", name, DimsText(size));
      shape[found - names.begin()] = size[0];
    }
    Require(shape.size() == names.size() && std::ranges::min(shape) >= 0, "expected {}, found {}",
            expected, DimsText(shape));
    return shape;
  });
}

Graph OnnxModel::Load(const LoadOptions& options) const {
  const Dims shape = options.shape.empty() ? DefaultShape() : options.shape;
  const std::string file = Shown(file_->path);
  Require(shape.size() == dynamic_dims().size(), "{}: expected {}, found {}", file,
          Count(std::ssize(dynamic_dims()), "size"), DimsText(shape));
  try {
    return Import(*file_, shape, options);
  } catch (const UnsupportedModel& lack) {
    throw UnsupportedModel(Printable(lack.items()), file + " uses what assay does not support: ");
  } catch (const InputError& error) {
    const bool shaped = !shape.empty() && options.data_set.empty();
    throw InputError(Printable(fmt::format(
        "{}{}: {}", file, shaped ? " at " + ShapeText(dynamic_dims(), shape) : "", error.what())));
  }
}

}  // namespace assay
