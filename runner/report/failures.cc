#include "runner/report/failures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "runner/base/text.h"
#include "runner/measure/check_result.h"
#include "runner/plan/suite.h"
#include "runner/report/escape.h"
#include "runner/report/wording.h"
#include "runner/verdict/findings.h"
#include "runner/worker/ipc/parent/printed.h"

namespace assay {
namespace {

using Group = std::vector<const proto::Result*>;

constexpr size_t kShownOutputLines = 12;
constexpr size_t kShownCases = 4;
constexpr size_t kShownFinds = 25;

// A line for each clause.
std::string Clauses(const std::string& message, const std::string& indent) {
  std::string text;
  for (const std::string& line : Split(ReplaceAll(Printable(message), "; ", "\n"), '\n'))
    text += indent + line + "\n";
  return text;
}

std::string Body(const proto::Result& result, const Style& style) {
  std::string text =
      fmt::format("{} {}{}", style.Of(result.verdict(), proto::Verdict_Name(result.verdict())),
                  style.Bold(Printable(result.id())), Printable(OnDevice(result.device())));
  if (result.cause() != proto::NONE) text += "  " + proto::Cause_Name(result.cause());
  if (!result.loose_traits().empty())
    text += OneLine(fmt::format("  (declares {})", fmt::join(result.loose_traits(), ", ")));
  text += "\n";
  text += Clauses(result.message(), "  ");
  for (const std::string& note : result.notes()) text += "  " + OneLine(note, 2000) + "\n";
  const std::vector<std::string> lines = Split(Printable(Trim(result.output())), '\n');
  const size_t shown = std::min(lines.size(), kShownOutputLines);
  const size_t first = IsSanitizerReport(result.output()) ? 0 : lines.size() - shown;
  for (size_t i = first; i < first + shown; ++i) text += style.Dim("  | " + lines[i]) + "\n";
  return text;
}

std::string ReproLine(const std::string& repro, const std::string& indent = "  ") {
  return repro.empty() ? "" : indent + "$ " + OneLine(repro, repro.size() * 4) + "\n";
}

std::string DescribeDiagnosis(const Group& group, const proto::Results& results) {
  for (const proto::Diagnosis& diagnosis : results.diagnoses()) {
    if (std::ranges::none_of(group, [&](const proto::Result* result) {
          return result->id() == diagnosis.id() && result->device() == diagnosis.device();
        }))
      continue;
    std::string condition =
        diagnosis.condition().empty() ? "" : "  " + OneLine(diagnosis.condition(), 2000) + "\n";
    if (diagnosis.smallest() == group[0]->case_name()) return condition;
    return condition + "  the smallest case that shows it is " + OneLine(diagnosis.smallest()) +
           "\n" + Clauses(diagnosis.message(), "    ") + ReproLine(diagnosis.repro(), "    ");
  }
  return "";
}

// Another seed will not draw these cases again.
std::string SuiteLines(const Group& group) {
  std::set<std::string> shown;
  std::string text;
  for (const proto::Result* result : group) {
    if (result->origin() != proto::EXPLORED || !shown.insert(result->case_name()).second) continue;
    if (shown.size() > kShownFinds) continue;
    proto::SuiteCase found;
    found.set_op(Printable(result->op()));
    found.set_shape(Printable(result->case_name()));
    text += "    " + CaseText(found) + "\n";
  }
  if (shown.size() > kShownFinds)
    text += fmt::format("    # and {} more\n", shown.size() - kShownFinds);
  return text.empty() ? "" : "  to keep what --explore found, add to a suite:\n" + text;
}

// Says what the other failing cases add to the first: their names, the kinds of input, and the
// commonest pattern.
std::string DescribeOthers(const Group& group, int64_t ran) {
  std::set<std::string> recipes;
  std::map<std::string, size_t> patterns;
  for (const proto::Result* result : group) {
    recipes.insert(result->recipe());
    std::set<std::string> own;
    for (const proto::OutputAccuracy& output : result->accuracy().outputs()) {
      for (const std::string& part : Split(output.pattern(), ';')) own.emplace(Trim(part));
    }
    for (const std::string& pattern : own) ++patterns[pattern];
  }
  std::string text;
  if (group.size() > 1) {
    std::vector<std::string> others;
    for (size_t i = 1; i < std::min(group.size(), kShownCases + 1); ++i) {
      others.push_back((group[i]->dtype() == group[0]->dtype() ? "" : group[i]->dtype() + "/") +
                       group[i]->case_name());
    }
    text += fmt::format("  the same in {} of this kernel's {}: also {}{}\n", group.size(),
                        Count(ran, "test"), fmt::join(others, ", "),
                        group.size() > kShownCases + 1 ? ", …" : "");
  }
  if (!recipes.contains("") && recipes.size() <= 3 && std::ssize(group) < ran) {
    text += fmt::format("  only on these kinds of input: {}\n", fmt::join(recipes, ", "));
  }
  const auto common =
      std::ranges::max_element(patterns, {}, [](const auto& entry) { return entry.second; });
  // Any fault that is small in some cases looks like loose arithmetic there.
  const bool advises = common != patterns.end() && common->first.starts_with("if its arithmetic");
  if (common != patterns.end() && 4 * common->second >= (advises ? 3 : 1) * group.size() &&
      common->second > 1 && group[0]->message().find(common->first) == std::string::npos) {
    text += fmt::format("  in {} of them: {}\n", common->second, common->first);
  }
  return Printable(text);
}

}  // namespace

std::string DescribeResult(const proto::Result& result, const Style& style) {
  return Body(result, style) + ReproLine(result.repro());
}

std::vector<std::string> DescribeFailures(const proto::Results& results, const Style& style) {
  using Kernel = std::tuple<std::string, std::string, std::string>;
  std::map<std::tuple<int, Kernel, proto::Verdict, proto::Cause>, Group> groups;
  std::map<Kernel, int64_t> ran;
  for (const proto::Result& result : results.results()) {
    const Kernel kernel = {result.op(), result.kernel(), result.device()};
    if (result.verdict() != proto::SKIP) ++ran[kernel];
    if (result.fails_run())
      groups[{Severity(result.verdict()), kernel, result.verdict(), result.cause()}].push_back(
          &result);
  }
  std::vector<std::string> paragraphs;
  for (auto& [key, group] : groups) {
    std::ranges::stable_sort(group, {}, [](const proto::Result* result) {
      return std::pair(IsFaint(result->accuracy()), result->elements());
    });
    paragraphs.push_back(
        Body(*group[0], style) + DescribeOthers(group, ran[std::get<Kernel>(key)]) +
        ReproLine(group[0]->repro()) + DescribeDiagnosis(group, results) + SuiteLines(group));
  }
  return paragraphs;
}

}  // namespace assay
