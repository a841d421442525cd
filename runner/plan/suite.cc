#include "runner/plan/suite.h"

#include <fmt/core.h>

#include <set>

#include "runner/base/error.h"
#include "runner/base/files/npy.h"
#include "runner/base/files/text_file.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/plan/project.h"

namespace assay {
namespace {

constexpr unsigned kSuiteVersion = 1;

void Check(const SuiteCase& item) {
  if (Trim(item.fields.op()).empty()) item.place.Refuse(R"(this case has no op; add op: "NAME")");
  bool shaped = !Trim(item.fields.shape()).empty();
  std::set<std::string> names;
  for (const proto::SuiteInput& input : item.fields.input()) {
    if (input.name().empty()) item.place.Refuse(R"(an input has no name; add name: "OPERAND")");
    if (!names.insert(Lower(Trim(input.name()))).second) {
      item.place.Refuse(fmt::format("the input `{}` is given twice; keep one", input.name()));
    }
    if (input.has_file() && input.has_shape()) {
      item.place.Refuse(fmt::format(
          "the input `{}` has a file and a shape; leave out the shape, which the file gives",
          input.name()));
    }
    shaped = shaped || input.has_file() || input.has_shape();
  }
  if (!shaped) item.place.Refuse("this case has no shape; add `shape`, or a file for each input");
}

}  // namespace

std::vector<SuiteCase> ParseSuite(const std::string& text, const std::filesystem::path& file) {
  proto::SuiteFile suite;
  Places places = ParseTextProto(text, Shown(file), kSuiteVersion, suite);
  if (suite.case_().empty()) {
    Place{Shown(file)}.Refuse(
        R"(expected cases such as case { op: "gelu" shape: "4x8" }, found none)");
  }
  std::vector<SuiteCase> cases;
  for (int i = 0; i < suite.case__size(); ++i) {
    cases.push_back({suite.case_(i), file, places["case"][i]});
    Check(cases.back());
  }
  return cases;
}

std::string SuiteHeader() { return fmt::format("version: {}\n", kSuiteVersion); }

std::string CaseText(const proto::SuiteCase& fields) {
  const auto field = [](const char* name, const std::string& value) {
    return value.empty() ? "" : fmt::format(" {}: {}", name, QuoteTextProto(value));
  };
  std::string text = "case {" + field("op", fields.op()) + field("shape", fields.shape());
  for (const std::string& attribute : fields.attributes()) text += field("attributes", attribute);
  text += field("recipe", fields.recipe());
  for (const proto::SuiteInput& input : fields.input()) {
    text += fmt::format(" input {{{}{}{} }}", field("name", input.name()),
                        field("file", input.file()), field("shape", input.shape()));
  }
  return text + " }";
}

UserCase ToUserCase(const SuiteCase& item) {
  const proto::SuiteCase& fields = item.fields;
  // All but the files is put as --shape would take it, where `scalar` is a shape with no sizes.
  UserCase user = {
      Lower(Trim(fields.op())), std::string(Trim(fields.shape())), {}, item.place.Name()};
  if (user.text.empty()) user.text = "scalar";
  for (const std::string& attribute : fields.attributes()) user.text += "-" + attribute;
  if (!fields.recipe().empty()) user.text += "-" + fields.recipe();
  for (const proto::SuiteInput& input : fields.input()) {
    const std::string name(Trim(input.name()));
    if (!input.has_file()) {
      user.text += "-" + name + (input.has_shape() ? "=" + input.shape() : "");
      continue;
    }
    proto::Tensor& tensor = user.inputs.emplace_back();
    tensor.set_name(Printable(name));
    tensor.set_file(NamedPath(input.file(), item.file, item.place).Existing("file"));
    try {
      for (const int64_t dim : ReadNpyShape(tensor.file())) tensor.add_dims(dim);
    } catch (const InputError& error) {
      item.place.Refuse(error.what());
    }
  }
  return user;
}

void CheckCapture(const proto::Op& op, const proto::Tensor& input) {
  const int index = IndexOf(op.operands(), input.name());
  if (index < 0 || input.file().empty()) return;
  const DType* dtype = FindDType(op.operands(index).dtype());
  const NpyHeader header = ReadNpyHeader(input.file());
  if ((dtype == nullptr || dtype->floating()) && header.element_bytes == 2 &&
      (header.kind == 'i' || header.kind == 'u')) {
    throw InputError(fmt::format(
        "expected floats for `{}`, found 16-bit integers in {}, which may be the bits of bf16; "
        "save the tensor as float32, which holds bf16 exactly",
        input.name(), Shown(input.file())));
  }
}

}  // namespace assay
