#include "runner/report/failures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "runner/base/text.h"
#include "runner/report/escape.h"
#include "runner/report/wording.h"
#include "runner/verdict/findings.h"

namespace assay {
namespace {

using Group = std::vector<const proto::Result*>;

constexpr size_t kShownOutputLines = 12;
constexpr size_t kShownCases = 4;

std::string Body(const proto::Result& result, const Style& style) {
  std::string text =
      fmt::format("{} {}{}", style.Of(result.verdict(), proto::Verdict_Name(result.verdict())),
                  style.Bold(Printable(result.id())), Printable(OnDevice(result.device())));
  if (result.cause() != proto::NONE) text += "  " + proto::Cause_Name(result.cause());
  if (!result.loose_traits().empty())
    text += OneLine(fmt::format("  (declares {})", fmt::join(result.loose_traits(), ", ")));
  text += "\n";
  for (const std::string& clause : Split(Printable(result.message()), '\n')) {
    size_t start = 0;
    for (size_t end = 0; (end = clause.find("; ", start)) != std::string::npos; start = end + 2) {
      text += "  " + clause.substr(start, end - start) + "\n";
    }
    text += "  " + clause.substr(start) + "\n";
  }
  for (const std::string& note : result.notes()) text += "  " + OneLine(note, 2000) + "\n";
  const std::vector<std::string> lines = Split(Printable(Trim(result.output())), '\n');
  for (size_t i = lines.size() - std::min(lines.size(), kShownOutputLines); i < lines.size(); ++i) {
    text += style.Dim("  | " + lines[i]) + "\n";
  }
  return text;
}

std::string ReproLine(const proto::Result& result) {
  return result.repro().empty()
             ? ""
             : "  $ " + OneLine(result.repro(), result.repro().size() * 4) + "\n";
}

// Says what the other failing cases add to the first: their names, the kinds of input, and the
// commonest pattern.
std::string DescribeOthers(const Group& group, int64_t ran) {
  std::set<std::string> recipes;
  std::map<std::string, size_t> patterns;
  for (const proto::Result* result : group) {
    recipes.insert(result->recipe());
    for (const proto::OutputAccuracy& output : result->accuracy().outputs()) {
      for (const std::string& part : Split(output.pattern(), ';'))
        ++patterns[std::string(Trim(part))];
    }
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
  if (common != patterns.end() && 4 * common->second >= group.size() && common->second > 1 &&
      group[0]->message().find(common->first) == std::string::npos) {
    text += fmt::format("  in {} of them: {}\n", common->second, common->first);
  }
  return Printable(text);
}

}  // namespace

std::string DescribeResult(const proto::Result& result, const Style& style) {
  return Body(result, style) + ReproLine(result);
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
    std::ranges::stable_sort(group, {}, &proto::Result::elements);
    paragraphs.push_back(Body(*group[0], style) +
                         DescribeOthers(group, ran[std::get<Kernel>(key)]) + ReproLine(*group[0]));
  }
  return paragraphs;
}

}  // namespace assay
