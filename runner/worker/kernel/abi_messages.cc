#include "runner/worker/kernel/abi_messages.h"

#include <fmt/core.h>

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

}  // namespace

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
  to.set_fill(operand.fill);
  return to;
}

proto::Traits FromAbi(const AssayTraits* abi) {
  const AssayTraits from = CopySized(abi);
  proto::Traits to;
  to.set_accumulator_bits(CheckBits("accumulator_bits", from.accumulator_bits));
  to.set_input_bits(CheckBits("input_bits", from.input_bits));
  to.set_rounded_intermediates(from.rounded_intermediates != 0);
  to.set_approximate_math(from.approximate_math != 0);
  to.set_transform(from.transform != 0);
  to.set_truncated_sums(from.truncated_sums != 0);
  to.set_strides(from.strides);
  to.set_unaligned(from.unaligned != 0);
  to.set_uses_cudnn(from.uses_cudnn != 0);
  to.set_default_stream(from.default_stream != 0);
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
