#include <fmt/core.h>

#include "runner/report/escape.h"
#include "runner/report/formats.h"
#include "runner/report/wording.h"
#include "runner/verdict/account.h"

namespace assay {
namespace {

// GitHub shows ten errors and ten warnings from one step. The tenth error is the headline.
constexpr int kShown = 9;

std::string LogCommand(const char* level, const std::string& title, const std::string& message) {
  return fmt::format("::{} title={}::{}\n", level, WorkflowText(OneLine(title, 200), true),
                     WorkflowText(message));
}

std::string Message(const Row& row) {
  const TestChange& item = *row.item;
  const proto::Result& test = item.test();
  std::string text = item.before + (item.before.empty() ? "" : " → ") + item.after;
  if (!row.ratio.empty()) text += ", " + row.ratio;
  if (!row.interval.empty()) text += " (" + row.interval + ")";
  if (!row.remarks.empty()) text += "; " + row.remarks;
  text = OneLine(text);
  if (!test.message().empty() && test.message() != item.after) {
    text += "\n" + Lines(test.message(), 1000);
  }
  if (!test.repro().empty() && test.repro().size() < 2000)
    text += "\n$ " + OneLine(test.repro(), 8000);
  return text;
}

}  // namespace

std::string Annotations(const Comparison& comparison) {
  const Headline headline = HeadlineOf(comparison);
  const std::vector<std::string> gaps = DescribeGaps(comparison.results);
  std::string message = headline.Text();
  for (const std::string& gap : gaps) message += "\n" + OneLine(gap);
  const char* level = headline.verdict == "PASS" && gaps.empty() ? "notice" : "warning";
  if (ExitStatus(comparison.results) != 0) level = "error";
  std::string text = LogCommand(level, "assay", message);
  const HardwareNames places(comparison);
  int errors = 0;
  int warnings = 0;
  for (int i = 0; i < kChanges; ++i) {
    const auto change = static_cast<Change>(i);
    for (const Row& row : RowsOf(comparison, change)) {
      const proto::Result* now = row.item->pair.now;
      const bool fails = now != nullptr && now->fails_run() &&
                         (Worse(change) || now->verdict() != proto::REGRESSION);
      if ((!fails && !Worse(change)) || ++(fails ? errors : warnings) > kShown) continue;
      text += LogCommand(fails ? "error" : "warning",
                         ChangeName(change, comparison.results.has_baseline()) + ": " +
                             places.Name(row.item->pair),
                         Message(row));
    }
  }
  return text;
}

}  // namespace assay
