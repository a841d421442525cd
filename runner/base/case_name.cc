#include "runner/base/case_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "assay/abi.h"
#include "runner/base/error.h"
#include "runner/base/glob.h"
#include "runner/base/hash.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"

namespace assay {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

template <class T>
T ParseNumber(std::string_view text, std::string_view expected) {
  T value = {};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() ||
      !std::isfinite(static_cast<double>(value))) {
    throw InputError(fmt::format("expected {}, found `{}`", expected, Printable(text)));
  }
  return value;
}

// Splits at each hyphen that is not part of a number.
std::vector<std::string_view> SplitWords(std::string_view text) {
  std::vector<std::string_view> words;
  size_t start = 0;
  for (size_t i = 0; i + 1 < text.size(); ++i) {
    if (text[i] != '-' || IsDigit(text[i + 1]) || text[i + 1] == '.') continue;
    words.push_back(Trim(text.substr(start, i - start)));
    start = i + 1;
  }
  words.push_back(Trim(text.substr(start)));
  return words;
}

proto::Attribute ParseAttribute(proto::Attribute attribute, std::string_view value) {
  const std::string of = " for " + attribute.name();
  if (attribute.has_flag()) {
    const std::string word = Lower(value);
    attribute.set_flag(word.empty() || word == "true" || word == "1");
    if (!attribute.flag() && word != "false" && word != "0") {
      throw InputError(fmt::format("expected true or false{}, found `{}`", of, Printable(value)));
    }
  } else if (attribute.has_integer()) {
    attribute.set_integer(ParseNumber<int64_t>(value, "a whole number" + of));
  } else if (attribute.has_real()) {
    attribute.set_real(ParseNumber<double>(value, "a number" + of));
  } else if (attribute.has_integers()) {
    const std::vector<int64_t> dims = ParseDims(value, "whole numbers such as 2x1" + of);
    attribute.mutable_integers()->mutable_dims()->Assign(dims.begin(), dims.end());
  } else {
    attribute.set_text(Printable(value));
  }
  return attribute;
}

void ParseWord(const proto::Op& op, std::string_view word, proto::CaseSpec& spec) {
  const size_t equals = word.find('=');
  const std::string name = Lower(Trim(word.substr(0, equals)));
  const std::string_view value =
      equals == std::string_view::npos ? "" : Trim(word.substr(equals + 1));
  const auto named = [&](const auto& item) { return Lower(item.name()) == name; };
  const auto attribute = std::find_if(op.defaults().begin(), op.defaults().end(), named);
  const auto operand = std::find_if(op.operands().begin(), op.operands().end(), named);
  if (attribute != op.defaults().end()) {
    if (IndexOf(spec.attributes(), attribute->name()) >= 0)
      throw InputError(name + " is given twice");
    *spec.add_attributes() = ParseAttribute(*attribute, value);
  } else if (operand != op.operands().end() && value.empty()) {
    spec.add_optional_operands(operand->name());
  } else if (operand != op.operands().end() && (IsDigit(value[0]) || value == "scalar")) {
    const std::vector<int64_t> dims = ParseDims(value, "a shape such as 1x768 for " + name);
    proto::Tensor& input = *spec.add_inputs();
    input.set_name(operand->name());
    input.mutable_dims()->Assign(dims.begin(), dims.end());
  } else if (operand == op.operands().end() && equals != std::string_view::npos) {
    std::vector<std::string> names = NamesOf(op.defaults());
    for (const proto::Operand& other : op.operands()) names.push_back(other.name());
    throw InputError(fmt::format("{} has no attribute or operand `{}`{}", op.id(), Printable(name),
                                 DidYouMean(name, names)));
  } else if (!spec.recipe().empty()) {
    throw InputError(
        fmt::format("expected one recipe, found `{}` and `{}`", spec.recipe(), Printable(word)));
  } else {
    spec.set_recipe(Printable(value.empty() ? name : Lower(value)));
    if (!value.empty()) spec.set_recipe_operand(operand->name());
  }
}

// Names a file by its contents, so that its case's goldens are its own.
std::string FileTag(const std::string& path) { return "npy" + HashOfFile(path).substr(0, 8); }

}  // namespace

std::vector<int64_t> ParseDims(std::string_view text, std::string_view expected) {
  std::string plain = Lower(text);
  for (size_t at = 0; (at = plain.find("×")) != std::string::npos;) plain.replace(at, 2, "x");
  if (GlobMatch("(*)", plain) || GlobMatch("[*]", plain)) plain = plain.substr(1, plain.size() - 2);
  // In `1,024x768`, the comma separates thousands.
  if (plain.find('x') == std::string::npos) std::ranges::replace(plain, ',', 'x');
  std::vector<int64_t> dims;
  if (plain == "scalar") return dims;
  try {
    for (const std::string& part : Split(plain, 'x'))
      dims.push_back(ParseNumber<int64_t>(Trim(part), ""));
  } catch (const InputError&) {
    dims.clear();
  }
  if (dims.empty())
    throw InputError(fmt::format("expected {}, found `{}`", expected, Printable(text)));
  return dims;
}

std::string AttributeText(const proto::Attribute& attribute) {
  const std::string& name = attribute.name();
  if (attribute.has_flag()) return attribute.flag() ? name : name + "=false";
  if (attribute.has_integer()) return fmt::format("{}={}", name, attribute.integer());
  if (attribute.has_text()) return name + "=" + attribute.text();
  if (attribute.has_integers()) {
    const auto& dims = attribute.integers().dims();
    return name + "=" + DimsText(std::vector(dims.begin(), dims.end()));
  }
  const auto single = static_cast<float>(attribute.real());
  return single == attribute.real() ? fmt::format("{}={}", name, single)
                                    : fmt::format("{}={}", name, attribute.real());
}

google::protobuf::RepeatedPtrField<proto::Attribute> MergeAttributes(const proto::Op& op,
                                                                     const proto::CaseSpec& spec) {
  auto attributes = op.defaults();
  for (proto::Attribute& attribute : attributes) {
    const int given = IndexOf(spec.attributes(), attribute.name());
    const bool same =
        given < 0 || AttributeText(spec.attributes(given)) == AttributeText(attribute);
    if (!same) attribute = spec.attributes(given);
    attribute.set_is_default(same);
  }
  return attributes;
}

std::string CaseName(const proto::Op& op, const proto::CaseSpec& spec) {
  const auto& dims =
      spec.dims().empty() && !spec.inputs().empty() ? spec.inputs(0).dims() : spec.dims();
  std::string name = DimsText(std::vector(dims.begin(), dims.end()));
  for (const proto::Attribute& attribute : MergeAttributes(op, spec)) {
    if (!attribute.is_default()) name += "-" + AttributeText(attribute);
  }
  const auto& optional = spec.optional_operands();
  for (const proto::Operand& operand : op.operands()) {
    if (const int given = IndexOf(spec.inputs(), operand.name()); given >= 0) {
      const proto::Tensor& input = spec.inputs(given);
      name += fmt::format("-{}={}", input.name(),
                          input.file().empty() ? DimsText(DimsOf(input)) : FileTag(input.file()));
    } else if (operand.optional() &&
               std::count(optional.begin(), optional.end(), operand.name()) > 0) {
      name += "-" + operand.name();
    }
  }
  if (spec.recipe().empty()) return name;
  return name + "-" + spec.recipe_operand() + (spec.recipe_operand().empty() ? "" : "=") +
         spec.recipe();
}

proto::CaseSpec ParseCase(const proto::Op& op, std::string_view text) {
  const std::vector<std::string_view> words = SplitWords(text);
  proto::CaseSpec spec;
  for (const int64_t dim : ParseDims(words[0], op.shape_format() + " in whole numbers"))
    spec.add_dims(dim);
  for (size_t i = 1; i < words.size(); ++i) ParseWord(op, words[i], spec);
  spec.set_flags(kAssayTimed);
  return spec;
}

proto::CaseSpec Resized(proto::CaseSpec spec, int position, int64_t value) {
  const int64_t old = spec.dims(position);
  spec.set_dims(position, value);
  for (proto::Tensor& input : *spec.mutable_inputs()) {
    if (old != 1) std::ranges::replace(*input.mutable_dims(), old, value);
  }
  return spec;
}

std::string VariantSuffix(const proto::Variant& variant) {
  if (variant.has_batch()) return "-batch=" + variant.batch().size();
  if (variant.one_value()) return "-one_value=" + variant.operand();
  if (variant.layout() != proto::Variant::DENSE) {
    return fmt::format("-{}_{}", variant.operand().empty() ? "all" : variant.operand(),
                       Lower(proto::Variant::Layout_Name(variant.layout())));
  }
  if (variant.threads() != 0) return fmt::format("-threads={}", variant.threads());
  if (variant.has_previous_case()) return "-after=" + variant.previous_case().name();
  return variant.new_values() ? "-new_values" : "";
}

}  // namespace assay
