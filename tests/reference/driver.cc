#include "tests/reference/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "tests/support/paths.h"

namespace assay::test {
namespace {

// Only an op's functions and numbers outlive its registration.
struct Registered {
  AssayOp op;
  std::vector<OperandInfo> inputs;
  std::vector<OperandInfo> outputs;
};
using Catalogue = std::map<std::string, Registered>;

Catalogue Load() {
  void* library = dlopen((BuildFolder() / "lib/assay/reference.so").c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  Catalogue catalogue;
  AssayRegistry registry = {};
  registry.struct_size = sizeof registry;
  registry.host = &catalogue;
  registry.add_op = [](void* host, const AssayOp* op) {
    Registered& entry = (*static_cast<Catalogue*>(host))[op->id];
    entry.op = *op;
    for (const AssayOperand& item : std::span(op->operands, op->operand_count)) {
      const AssayDType dtype = item.dtype.bits != 0 ? item.dtype : ElementType<float>::kDType;
      ((item.flags & kAssayOutput) != 0 ? entry.outputs : entry.inputs)
          .push_back({item.name, dtype, item.flags});
    }
  };
  reinterpret_cast<const AssayPlugin* (*)()>(dlsym(library, ASSAY_ENTRY_POINT))()->load(&registry);
  return catalogue;
}

const Catalogue& Ops() {
  static const Catalogue kOps = Load();
  return kOps;
}

AssayShape ToAbi(const Shape& shape) { return {shape.data(), static_cast<int32_t>(shape.size())}; }

AssayShapeSink Into(Shapes& shapes) {
  return {&shapes, [](void* host, size_t /*index*/, AssayShape shape) {
            static_cast<Shapes*>(host)->emplace_back(shape.dims, shape.dims + shape.rank);
          }};
}

AssayValues ValuesOf(Array& array, const OperandInfo& operand) {
  AssayValues values = {};
  values.struct_size = sizeof values;
  values.shape = ToAbi(array.shape);
  values.dtype = operand.dtype;
  values.values = array.values.data();
  values.terms = -1;
  if (array.shape.empty() && array.values.empty()) values.shape.rank = -1;
  return values;
}

std::vector<AssayValues> ValuesOf(std::vector<Array>& arrays,
                                  const std::vector<OperandInfo>& operands) {
  AssayValues absent = {};
  absent.shape.rank = -1;
  std::vector<AssayValues> values(operands.size(), absent);
  for (size_t i = 0; i < arrays.size(); ++i) values.at(i) = ValuesOf(arrays[i], operands.at(i));
  return values;
}

std::vector<AssayValues*> Pointers(std::vector<AssayValues>& values) {
  std::vector<AssayValues*> pointers(values.size());
  for (size_t i = 0; i < values.size(); ++i) pointers[i] = &values[i];
  return pointers;
}

size_t Offset(const Shape& shape, const Shape& index) {
  size_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    offset = offset * shape[axis] + index.at(index.size() - shape.size() + axis) % shape[axis];
  }
  return offset;
}

}  // namespace

Array Array::Of(const Shape& shape) {
  return {shape, std::vector<double>(internal::Product(shape.data(), ToAbi(shape).rank))};
}
double& Array::operator()(const Shape& index) { return values.at(Offset(shape, index)); }
double Array::operator()(const Shape& index) const { return values.at(Offset(shape, index)); }

Driver::Driver(const std::string& id, internal::AttributeList attributes)
    : op_(Ops().at(id).op),
      inputs_(Ops().at(id).inputs),
      outputs_(Ops().at(id).outputs),
      attributes_(std::move(attributes)) {}

OperandInfo& Driver::Named(const std::string& operand) {
  for (std::vector<OperandInfo>* list : {&inputs_, &outputs_}) {
    const auto found = std::ranges::find(*list, operand, &OperandInfo::name);
    if (found != list->end()) return *found;
  }
  throw std::logic_error("the op has no operand " + operand);
}

Driver Driver::Without(const std::vector<std::string>& operands) const {
  Driver copy = *this;
  for (const std::string& operand : operands) copy.Named(operand).present = false;
  return copy;
}

std::vector<std::string> Driver::Ids() {
  std::vector<std::string> ids;
  for (const auto& [id, op] : Ops()) ids.push_back(id);
  return ids;
}

void Driver::Call(AssayOpFunction function, AssayOpCall call) const {
  const std::vector<AssayAttribute> attributes = attributes_.ToAbi();
  std::string message;
  call.struct_size = sizeof call;
  call.attributes = {attributes.data(), attributes.size()};
  call.message = {&message,
                  [](void* host, const char* text) { *static_cast<std::string*>(host) = text; }};
  if (function(op_.self, &call) != kAssayOk) throw std::invalid_argument(message);
}

Shapes Driver::InputShapes(const Shape& dims) const {
  Shapes shapes;
  AssayOpCall call = {};
  call.dims = ToAbi(dims);
  call.shape_sink = Into(shapes);
  Call(op_.input_shapes, call);
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (!inputs_.at(i).present) shapes[i].clear();
  }
  return shapes;
}

Shapes Driver::OutputShapes(const Shapes& inputs, double* flops) const {
  std::vector<AssayShape> given(inputs_.size(), {nullptr, -1});
  for (size_t i = 0; i < inputs.size(); ++i) given.at(i) = ToAbi(inputs[i]);
  Shapes shapes;
  double unwanted = 0;
  AssayOpCall call = {};
  call.shapes = given.data();
  call.shape_sink = Into(shapes);
  call.flops = flops != nullptr ? flops : &unwanted;
  Call(op_.output_shapes, call);
  return shapes;
}

void Driver::MakeInputs(Inputs& inputs, const std::string& recipe, uint64_t seed) const {
  if (op_.make_inputs == nullptr) return;
  std::vector<AssayValues> values = ValuesOf(inputs, inputs_);
  const std::vector<AssayValues*> operands = Pointers(values);
  AssayOpCall call = {};
  call.operands = operands.data();
  call.recipe = recipe.c_str();
  call.host = &seed;
  call.random = [](void* host, uint64_t counter) -> uint64_t {
    return std::mt19937_64(counter + *static_cast<uint64_t*>(host))();
  };
  Call(op_.make_inputs, call);
}

Inputs Driver::Draw(const Shapes& shapes, Dice& dice, const std::string& recipe, double low) const {
  Inputs inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const bool absent = shapes[i].empty() && (inputs_.at(i).flags & kAssayOptional) != 0;
    inputs.push_back(absent ? Array() : dice.Fill(shapes[i], low, 2));
  }
  MakeInputs(inputs, recipe, dice.Between(0, int64_t{1} << 60));
  return inputs;
}

std::string Driver::Verdict(Inputs inputs, std::vector<Array> outputs, double looseness) const {
  std::vector<AssayValues> values = ValuesOf(inputs, inputs_);
  for (AssayValues& output : ValuesOf(outputs, outputs_)) {
    output.looseness = looseness;
    values.push_back(output);
  }
  const std::vector<AssayValues*> operands = Pointers(values);
  AssayOpCall call = {};
  call.operands = operands.data();
  try {
    Call(op_.validate, call);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

std::vector<Result> Driver::Evaluate(Inputs inputs,
                                     const std::vector<std::vector<AssayRange>>& wanted,
                                     int threads, const AssayFolding* folding) const {
  Shapes shapes;
  for (const Array& input : inputs) shapes.push_back(input.shape);
  shapes = OutputShapes(shapes);
  if (folding != nullptr) shapes.at(0).back() = folding->width;
  std::vector<AssayValues> values = ValuesOf(inputs, inputs_);
  std::vector<Result> results(shapes.size());
  std::vector<AssayRange> everything(shapes.size());
  std::vector<AssayValues> outputs(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    Result& result = results[i];
    if (outputs_[i].present) static_cast<Array&>(result) = Array::Of(shapes[i]);
    result.magnitude = result.sensitivity = result.staged = result.typical_staged = result.values;
    AssayValues& out = outputs[i] = ValuesOf(result, outputs_[i]);
    out.magnitude = result.magnitude.data();
    out.sensitivity = result.sensitivity.data();
    out.staged = result.staged.data();
    const AssayRange& all = everything[i] = {0, RefOut(out).size()};
    const std::span<const AssayRange> ranges = wanted.empty() ? std::span(&all, 1) : wanted[i];
    const int64_t width = std::max<int64_t>(RefOut(out).width(), 1);
    out.row_begin = ranges.empty() ? 0 : ranges[0].begin / width;
    out.row_end = ranges.empty() ? 0 : ranges[0].end / width;
    out.host = &result;
    out.also_accept = [](void* host, int64_t index, double value) {
      static_cast<Result*>(host)->accepted.emplace(index, value);
    };
    out.ignore = [](void* /*host*/, int64_t /*index*/) {};
    out.typical_staged = [](void* host) {
      return static_cast<Result*>(host)->typical_staged.data();
    };
    outputs[i].ranges = ranges.data();
    outputs[i].range_count = ranges.size();
    outputs[i].threads = threads;
  }
  std::vector<AssayValues*> operands = Pointers(values);
  for (auto& output : outputs) operands.push_back(&output);
  AssayOpCall call = {};
  call.operands = operands.data();
  call.folding = folding;
  Call(folding != nullptr ? op_.fold : op_.reference, call);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i].terms = outputs[i].terms;
    results[i].flags = outputs[i].flags;
  }
  return results;
}

Shape Dice::Dims(int rank, int64_t low, int64_t high) {
  Shape dims(rank);
  for (int64_t& size : dims) size = Between(low, high);
  return dims;
}

Array Dice::Fill(const Shape& shape, double low, double high) {
  Array array = Array::Of(shape);
  for (double& value : array.values) value = low + (high - low) * (engine_() >> 11U) * 0x1p-53;
  return array;
}

std::vector<Shape> Indices(const Shape& shape) {
  std::vector<Shape> indices(Array::Of(shape).values.size(), shape);
  for (size_t i = 0; i < indices.size(); ++i) {
    for (size_t axis = shape.size(), rest = i; axis-- > 0; rest /= shape[axis]) {
      indices[i][axis] = rest % shape[axis];
    }
  }
  return indices;
}

testing::AssertionResult Near(const Array& got, const Array& expected, double tolerance) {
  if (got.shape != expected.shape) {
    return testing::AssertionFailure() << "shape " << testing::PrintToString(got.shape)
                                       << ", expected " << testing::PrintToString(expected.shape);
  }
  for (size_t i = 0; i < got.values.size(); ++i) {
    const double a = got.values[i];
    const double b = expected.values[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b))) continue;
    return testing::AssertionFailure() << "element " << i << " is " << a << ", expected " << b;
  }
  return testing::AssertionSuccess();
}

}  // namespace assay::test
