#include "kernels/onednn/program.h"

// Declared here because <omp.h> belongs to the compiler, and other tools do not find it.
extern "C" void omp_set_num_threads(int count);

namespace assay::onednn {
namespace {

// Above this, oneDNN's scalar fallbacks take longer than all other kernels together.
constexpr size_t kLargestFallbackBytes = size_t{256} * 1024;

}  // namespace

Desc RowMajor(const Shape& dims, dnnl::memory::data_type type) {
  Shape strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
  }
  return {dims, type, strides};
}

dnnl::memory::data_type Tensor::type() const {
  const AssayDType dtype = tensor().dtype;
  if (dtype.bits == 32) return kF32;
  return dtype.code == kAssayBfloat ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f16;
}

Shape Tensor::Padded(int rank) const {
  Shape dims = shape();
  dims.insert(dims.begin(), rank - dims.size(), 1);
  return dims;
}

Status Program::Prepare(const Planner& planner, const Cpu& cpu, const Tensor& output,
                        const std::function<Status()>& build) {
  omp_set_num_threads(cpu.threads());
  if (!Supports(output.type())) return Unavailable("oneDNN lacks this dtype on this CPU");
  if (output.size() == 0) return Ok();
  planner_ = &planner;
  try {
    Status status = build();
    cpu.SetConfig(implementation_);
    return status;
  } catch (const dnnl::error& error) {
    if (error.status != dnnl_unimplemented) throw;
    return Unsupported("oneDNN has no implementation for this case");
  }
}

Status Program::Run(const Cpu& cpu, std::initializer_list<const void*> operands) {
  omp_set_num_threads(cpu.threads());
  for (const auto& [index, memory] : bound_) {
    memory.set_data_handle(const_cast<void*>(operands.begin()[index]));
  }
  for (const auto& [primitive, arguments] : steps_) primitive.execute(stream_, arguments);
  stream_.wait();
  return Ok();
}

Status Program::Add(const dnnl::primitive_desc& primitive, const dnnl::memory& x,
                    const dnnl::memory& y, Arguments others) {
  implementation_ = primitive.impl_info_str();
  if (implementation_.starts_with("ref") &&
      std::max(x.get_desc().get_size(), y.get_desc().get_size()) > kLargestFallbackBytes) {
    return Unsupported("oneDNN has only its slow reference code for this case");
  }
  const auto in = x.get_desc() == primitive.src_desc(0) ? x : Scratch(primitive.src_desc(0));
  const auto out = y.get_desc() == primitive.dst_desc(0) ? y : Scratch(primitive.dst_desc(0));
  others.insert({{DNNL_ARG_SRC, in}, {DNNL_ARG_DST, out}});
  if (in != x) AddReorder(x, in);
  steps_.emplace_back(dnnl::primitive(primitive), std::move(others));
  if (out != y) AddReorder(out, y);
  return Ok();
}

dnnl::memory Program::Bind(const Tensor& tensor, const Desc& desc) {
  return bound_.emplace_back(tensor.index, dnnl::memory(desc, engine_, DNNL_MEMORY_NONE)).second;
}

dnnl::memory Program::Pack(void* data, const Desc& from, const Desc& to) {
  dnnl::memory source(from, engine_, data);
  dnnl::memory packed(to, engine_, planner_->Persistent<char>(to.get_size()));
  dnnl::reorder(source, packed).execute(stream_, source, packed);
  stream_.wait();
  return packed;
}

// Every version has a matmul for each type that it has anything for.
bool Program::Supports(dnnl::memory::data_type type) const {
  if (type == kF32) return true;
  const Desc square = RowMajor({16, 16}, type);
  try {
    Describe<dnnl::matmul>({}, square, square, square);
    return true;
  } catch (const dnnl::error& error) {
    if (error.status != dnnl_unimplemented) throw;
    return false;
  }
}

dnnl::memory Program::Scratch(const Desc& desc) const {
  return {desc, engine_, planner_->Scratch<char>(desc.get_size())};
}

void Program::AddReorder(const dnnl::memory& from, const dnnl::memory& to) {
  steps_.emplace_back(dnnl::reorder(from, to), Arguments{{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

}  // namespace assay::onednn
