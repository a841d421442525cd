#include "runner/worker/kernel/plugin.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <charconv>
#include <fstream>

#include "runner/base/dtype.h"
#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

int CheckBits(const char* trait, int bits) {
  if (bits < 8 || bits > 53) {
    throw InputError(fmt::format(
        "expected the trait {} to count 8 to 53 significand bits (f32 has 24, f16 11, bf16 8), "
        "found {}",
        trait, bits));
  }
  return bits;
}

int CheckCount(const char* trait, int count) {
  if (count < 0)
    throw InputError(fmt::format("expected the trait {} to be 0 or more, found {}", trait, count));
  return count;
}

void ReadQuantizedInputs(const std::string& text, proto::Traits& traits) {
  for (const std::string& pair : Split(text, ',')) {
    const std::vector<std::string> parts = Split(pair, '=');
    const std::string_view number = parts.size() == 2 ? Trim(parts[1]) : "";
    int bits = 0;
    if (std::from_chars(number.begin(), number.end(), bits).ptr != number.end() || bits < 4 ||
        bits > 16) {
      throw InputError(fmt::format(
          "expected the trait quantized_inputs to read input=bits, with 4 to 16 bits, found `{}`",
          pair));
    }
    if (!traits.mutable_quantized_inputs()->insert({std::string(Trim(parts[0])), bits}).second)
      throw InputError(fmt::format("the trait quantized_inputs names `{}` twice", Trim(parts[0])));
  }
}

}  // namespace

Loader OpenPlugin(const std::string& path) {
  std::string magic(4, '\0');
  std::ifstream(path, std::ios::binary).read(magic.data(), 4);
  if (magic != "\177ELF") {
    throw InputError(
        "it is not a shared library; build it with -shared -fPIC and pass the .so file, or pass a "
        ".py file");
  }
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::string why = FromAbi(dlerror());
    if (why.starts_with(path + ": ")) why.erase(0, path.size() + 2);
    const bool unlinked = why.starts_with("undefined symbol");
    throw InputError(why + (unlinked ? "; link the plugin with the library that defines it" : ""));
  }
  const auto entry = reinterpret_cast<const AssayPlugin* (*)()>(dlsym(library, ASSAY_ENTRY_POINT));
  const AssayPlugin* given = entry == nullptr ? nullptr : entry();
  if (given == nullptr) {
    throw InputError("it is no assay plugin: it lacks the symbol " ASSAY_ENTRY_POINT
                     "; add ASSAY_PLUGIN(registry) { ... } to one of its files");
  }
  const AssayPlugin plugin = CopySized(given);
  if (plugin.abi_version != ASSAY_ABI_VERSION || plugin.load == nullptr) {
    throw InputError(fmt::format(
        "expected plugin ABI version {}, found {}; rebuild it with this release's headers, or "
        "upgrade assay",
        ASSAY_ABI_VERSION, plugin.abi_version));
  }
  return plugin.load;
}

Plugin::Plugin(const Loader& load) {
  std::string message;
  const AssayRegistry registry = {
      sizeof registry, this,
      [](void* host, const AssayKernel* kernel) { static_cast<Plugin*>(host)->AddKernel(kernel); },
      [](void* host, const AssayOp* op) { static_cast<Plugin*>(host)->AddOp(op); },
      TextInto(message)};
  const int32_t status = load(&registry);
  if (status == kAssayError) throw InputError(message);
  if (status != kAssayOk) throw InputError("its registration threw: " + message);
  if (!error_.empty()) throw InputError(error_);
}

Plugin::~Plugin() {
  for (const Kernel& kernel : kernels_) {
    if (kernel.abi.destroy != nullptr) kernel.abi.destroy(kernel.abi.self);
  }
}

void Plugin::AddKernel(const AssayKernel* given) {
  auto& [description, abi] = kernels_.emplace_back(Kernel{{}, CopySized(given)});
  description.set_name(FromAbi(abi.name));
  description.set_op(FromAbi(abi.op));
  description.set_device(FromAbi(abi.device));
  description.set_reads_constants(abi.reads_constants != 0);
  description.set_knows_extension(abi.knows_extension != 0);
  proto::Check& check = *description.mutable_check();
  check.set_flags(abi.flags);
  check.set_rival(FromAbi(abi.rival));
  check.set_min_speedup(abi.min_speedup);
  check.set_working_bytes(abi.working_bytes);
  check.set_locates(abi.locate != nullptr);
  try {
    *description.mutable_traits() = FromAbi(abi.traits);
    for (size_t i = 0; i < abi.operand_count; ++i)
      *description.add_operands() = FromAbi(abi.operands[i]);
  } catch (const InputError& error) {
    if (error_.empty()) error_ = fmt::format("kernel `{}`: {}", description.name(), error.what());
  }
}

void Plugin::AddOp(const AssayOp* given) {
  auto& [description, abi] = ops_.emplace_back(Op{{}, CopySized(given)});
  description.set_id(FromAbi(abi.id));
  description.set_version(abi.version);
  description.set_shape_format(FromAbi(abi.shape_format));
  description.set_row_ranges(abi.row_ranges != 0);
  description.set_folds(abi.fold != nullptr);
  description.set_makes_inputs(abi.make_inputs != nullptr);
  description.set_validates(abi.validate != nullptr);
  for (const std::string& name : Split(FromAbi(abi.extension), ','))
    description.add_extension(name);
  *description.mutable_defaults() = FromAbi(abi.defaults);
  try {
    for (size_t i = 0; i < abi.operand_count; ++i)
      *description.add_operands() = FromAbi(abi.operands[i]);
  } catch (const InputError& error) {
    if (error_.empty()) error_ = fmt::format("op `{}`: {}", description.id(), error.what());
  }
}

proto::Catalogue Plugin::Describe() const {
  proto::Catalogue catalogue;
  for (const Op& op : ops_) *catalogue.add_ops() = op.description;
  for (const Kernel& kernel : kernels_) *catalogue.add_kernels() = kernel.description;
  return catalogue;
}

const Plugin::Op& Plugin::op(const std::string& id) const {
  for (const Op& op : ops_) {
    if (op.description.id() == id) return op;
  }
  throw InputError(fmt::format("the plugin no longer defines the op `{}`", id));
}

const Plugin::Op* Plugin::Find(const proto::Op& description) const {
  for (const Op& op : ops_) {
    if (op.description.id() == description.id() &&
        op.description.SerializeAsString() == description.SerializeAsString())
      return &op;
  }
  return nullptr;
}

std::string FromAbi(const char* text) { return text == nullptr ? "" : Printable(text); }

Attributes FromAbi(AssayAttributes attributes) {
  Attributes list;
  for (size_t i = 0; i < attributes.count; ++i) {
    const AssayAttribute& from = attributes.items[i];
    proto::Attribute& to = *list.Add();
    to.set_name(FromAbi(from.name));
    if (from.type == kAssayBool) {
      to.set_flag(from.integer != 0);
    } else if (from.type == kAssayInteger) {
      to.set_integer(from.integer);
    } else if (from.type == kAssayReal) {
      to.set_real(from.real);
    } else if (from.type == kAssayIntegers) {
      to.mutable_integers()->mutable_dims()->Add(from.integers, from.integers + from.count);
    } else {
      to.set_text(FromAbi(from.string));
    }
  }
  return list;
}

proto::Operand FromAbi(const AssayOperand& operand) {
  proto::Operand to;
  to.set_name(FromAbi(operand.name));
  if (operand.dtype.bits != 0) {
    const DType* dtype = FindDType(operand.dtype);
    if (dtype == nullptr) {
      throw InputError(
          fmt::format("operand `{}` has a type that assay lacks: DLPack code {}, {} bits",
                      to.name(), operand.dtype.code, operand.dtype.bits));
    }
    to.set_dtype(dtype->name);
  }
  to.set_output((operand.flags & kAssayOutput) != 0);
  to.set_optional((operand.flags & kAssayOptional) != 0);
  to.set_constant((operand.flags & kAssayConstant) != 0);
  to.set_validated((operand.flags & kAssayValidated) != 0);
  to.set_made((operand.flags & kAssayMade) != 0);
  to.set_fill(operand.fill);
  return to;
}

proto::Traits FromAbi(const AssayTraits* abi) {
  const AssayTraits from = CopySized(abi);
  proto::Traits to;
  to.set_accumulator_bits(CheckBits("accumulator_bits", from.accumulator_bits));
  to.set_input_bits(CheckBits("input_bits", from.input_bits));
  to.set_accumulator_terms(CheckCount("accumulator_terms", from.accumulator_terms));
  ReadQuantizedInputs(FromAbi(from.quantized_inputs), to);
  to.set_quantization_block(CheckCount("quantization_block", from.quantization_block));
  to.set_rounded_intermediates(from.rounded_intermediates != 0);
  to.set_approximate_math(from.approximate_math != 0);
  to.set_transform(from.transform != 0);
  to.set_truncated_sums(from.truncated_sums != 0);
  to.set_strides(from.strides);
  to.set_unaligned(from.unaligned != 0);
  to.set_uses_cudnn(from.uses_cudnn != 0);
  to.set_default_stream(from.default_stream != 0);
  to.set_batch_invariant(from.batch_invariant != 0);
  to.set_hardware(FromAbi(from.hardware));
  for (const std::string& name : Split(FromAbi(from.nondeterministic_outputs), ',')) {
    to.add_nondeterministic_outputs(std::string(Trim(name)));
  }
  to.set_nondeterministic(from.nondeterministic != 0 && to.nondeterministic_outputs().empty());
  for (const std::string& pair : Split(FromAbi(from.in_place), ',')) {
    const std::vector<std::string> names = Split(pair, '=');
    if (names.size() != 2) {
      throw InputError(
          fmt::format("expected the trait in_place to read output=input, found `{}`", pair));
    }
    (*to.mutable_in_place())[std::string(Trim(names[0]))] = Trim(names[1]);
  }
  return to;
}

std::vector<AssayAttribute> ToAbi(const Attributes& attributes) {
  std::vector<AssayAttribute> list;
  for (const proto::Attribute& from : attributes) {
    int32_t type = kAssayString;
    if (from.has_flag()) type = kAssayBool;
    if (from.has_integer()) type = kAssayInteger;
    if (from.has_real()) type = kAssayReal;
    if (from.has_integers()) type = kAssayIntegers;
    list.push_back({from.name().c_str(), type, from.is_default() ? 1 : 0,
                    from.flag() ? 1 : from.integer(), from.real(), from.integers().dims().data(),
                    static_cast<size_t>(from.integers().dims_size()), from.text().c_str()});
  }
  return list;
}

AssayShape ToAbi(const proto::Tensor& tensor) {
  return {tensor.dims().data(), tensor.present() ? tensor.dims_size() : -1};
}

AssayText TextInto(std::string& text) {
  return {&text, [](void* host, const char* from) {
            *static_cast<std::string*>(host) = FromAbi(from).substr(0, 8192);
            *static_cast<std::string*>(host) = Printable(*static_cast<std::string*>(host));
          }};
}

}  // namespace assay
