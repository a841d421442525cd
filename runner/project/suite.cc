#include "runner/project/suite.h"

#include <fmt/core.h>

#include <set>

#include "runner/base/text.h"
#include "runner/files/text_file.h"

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

}  // namespace assay
