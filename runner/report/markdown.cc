#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "runner/base/text.h"
#include "runner/report/escape.h"
#include "runner/report/failures.h"
#include "runner/report/formats.h"
#include "runner/report/tables.h"
#include "runner/report/wording.h"

namespace assay {
namespace {

// Room for a part's title, table header, closing lines and "more" line.
constexpr size_t kFrameBytes = 700;

// A piece of the report that can be cut short after any item.
struct Part {
  std::string title;  // Holds no text from the results.
  bool folded = false;
  std::string header;
  std::vector<std::string> items;
  std::string footer;
};

size_t Bytes(const Part& part) {
  size_t bytes = 0;
  for (const std::string& item : part.items) bytes += item.size();
  return bytes;
}

std::string RenderPart(const Part& part, size_t room) {
  std::string text = part.folded ? "\n<details><summary>" + part.title + "</summary>\n\n"
                                 : "\n### " + part.title + "\n\n";
  text += part.header;
  size_t shown = 0;
  for (; shown < part.items.size() && part.items[shown].size() <= room; ++shown) {
    room -= part.items[shown].size();
    text += part.items[shown];
  }
  if (shown < part.items.size()) {
    text += fmt::format("\n{} more did not fit; `--html` and `--csv` have them all.\n",
                        part.items.size() - shown);
  }
  return text + part.footer + (part.folded ? "\n</details>\n" : "");
}

struct TableRow {
  std::string shape;
  std::vector<std::string> cells;  // Escaped.
};

// Keeps the rows of a shape together, where the first of them was, and drops empty columns.
void FillTable(std::vector<TableRow> rows, const std::vector<std::string>& titles, Part& part) {
  std::unordered_map<std::string, size_t> order;
  for (const TableRow& row : rows) order.emplace(row.shape, order.size());
  std::ranges::stable_sort(rows, {}, [&](const TableRow& row) { return order[row.shape]; });
  std::vector<size_t> columns;
  part.header = "| Shape |";
  std::string rule = "|---|";
  for (size_t i = 0; i < titles.size(); ++i) {
    if (std::ranges::all_of(rows, [&](const TableRow& row) { return row.cells[i].empty(); }))
      continue;
    columns.push_back(i);
    part.header += " " + titles[i] + " |";
    rule += i == 0 || titles[i] == "Notes" ? "---|" : "--:|";
  }
  part.header += "\n" + rule + "\n";
  for (size_t i = 0; i < rows.size(); ++i) {
    const bool repeated = i > 0 && rows[i].shape == rows[i - 1].shape;
    std::string line = "| " + (repeated ? "" : MarkdownCode(rows[i].shape, true)) + " |";
    for (const size_t column : columns) line += " " + rows[i].cells[column] + " |";
    part.items.push_back(line + "\n");
  }
}

// Figures and verdicts need no code span, and read better without.
std::string Cell(const std::string& text, size_t most = 200) {
  constexpr std::string_view kPlain = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ./µnms";
  const bool plain = text.size() <= 30 && text.find_first_not_of(kPlain) == std::string::npos &&
                     Printable(text) == text && Lower(text).find("www") == std::string::npos &&
                     (text.find('/') == std::string::npos || text == "N/A");
  return plain ? text : MarkdownCode(text, true, most);
}

std::string KernelCell(const proto::Result& test, const std::string& place) {
  return MarkdownCode((test.kernel().empty() ? test.id() : test.kernel()) + place, true);
}

std::string Differs(const std::vector<std::string>& differences) {
  std::string text;
  for (size_t i = 0; i < std::min<size_t>(differences.size(), 12) && text.size() < 1000; ++i) {
    text += (i == 0 ? "\nDiffers: " : ", ") + MarkdownCode(differences[i], false, 150);
  }
  return text.empty() ? text : text + "\n";
}

Part Changes(const Comparison& comparison, Change change, const HardwareNames& places) {
  Part part;
  part.title = SectionTitle(comparison, change);
  const std::span<const TestChange> items = comparison.Of(change);
  part.folded = !Worse(change) && std::ranges::none_of(items, [](const TestChange& item) {
    return item.pair.now != nullptr && item.pair.now->fails_run();
  });
  std::vector<TableRow> rows;
  for (const Row& row : RowsOf(comparison, change)) {
    const TestChange& item = *row.item;
    rows.push_back({ShapeName(item.test()),
                    {KernelCell(item.test(), places.On(item.pair)), Cell(item.before, 60),
                     Cell(item.after, 60), row.ratio, row.interval, Cell(row.remarks)}});
  }
  const bool baseline = comparison.results.has_baseline();
  FillTable(std::move(rows),
            {"Kernel", baseline ? "Old" : "Against", baseline ? "New" : "Result", "Ratio",
             "Interval", "Notes"},
            part);
  if (change <= Change::kFaster) part.footer = Differs(comparison.Surroundings(items));
  return part;
}

Part Details(const proto::Results& results) {
  Part part;
  part.title = "Details, and commands that repeat each failure";
  part.folded = true;
  if (!results.tool().empty()) return part;
  const std::vector<std::string> failures = DescribeFailures(results, Style());
  for (auto failure = failures.rbegin(); failure != failures.rend(); ++failure) {
    // Only whole lines are kept, so that no command is cut in the middle of a quoted word.
    std::string text;
    for (const std::string& line : Split(Trim(*failure), '\n')) {
      const bool command = line.starts_with("  $ ");
      if (command ? line.size() < 2000 : text.size() < 3000) {
        text += (command ? line : Lines(line, 400)) + "\n";
      }
    }
    part.items.push_back(MarkdownBlock(text) + "\n");
  }
  return part;
}

Part Times(const Comparison& comparison, const HardwareNames& places) {
  std::vector<TableRow> rows;
  for (const TestPair& pair : comparison.pairs) {
    const proto::Timing& timing = pair.now->timing();
    if (!(timing.median_ns() > 0)) continue;
    const auto rate = [&](double amount) {
      return amount > 0 ? fmt::format("{:.1f}", amount / timing.median_ns()) : "";
    };
    rows.push_back(
        {ShapeName(*pair.now),
         {KernelCell(*pair.now, places.On(pair)), FormatNanoseconds(timing.median_ns()),
          timing.has_speedup() ? fmt::format("{:.2f}×", timing.speedup()) : "",
          timing.has_speedup_low()
              ? fmt::format("{:.2f} to {:.2f}", timing.speedup_low(), timing.speedup_high())
              : "",
          MarkdownCode(timing.speedup_over(), true), rate(timing.flops()), rate(timing.bytes())}});
  }
  Part part;
  part.title = fmt::format("Times: {}", rows.size());
  part.folded = true;
  FillTable(std::move(rows), {"Kernel", "Median", "Speedup", "Interval", "Over", "GFLOP/s", "GB/s"},
            part);
  return part;
}

// Describes each model test, or with a baseline only those that changed.
Part Models(const Comparison& comparison, const HardwareNames& places) {
  std::set<const proto::Result*> changed;
  for (const TestChange& item : comparison.changes) changed.insert(item.pair.now);
  Part part;
  part.title = "Models";
  part.folded = true;
  for (const TestPair& pair : comparison.pairs) {
    if (pair.now == nullptr || (comparison.results.has_baseline() && !changed.contains(pair.now)))
      continue;
    const std::string text = DescribeModel(*pair.now);
    if (text.empty()) continue;
    part.items.push_back(MarkdownBlock(OneLine(places.Name(pair)) + "\n" + Lines(text, 4000)) +
                         "\n");
  }
  return part;
}

Part OtherCosts(const Comparison& comparison, const HardwareNames& places) {
  Part part;
  part.title = "Other costs";
  for (const TestPair& pair : comparison.pairs) {
    if (pair.now == nullptr) continue;
    for (const std::string& remark : CostRemarks(pair.now->timing()))
      part.items.push_back("- " + MarkdownCode(places.Name(pair) + ": " + remark, false, 400) +
                           "\n");
  }
  return part;
}

Part History(const proto::Results& results) {
  Part part;
  part.title = "History";
  if (const std::string table = HistoryTable(results); !table.empty())
    part.items.push_back(MarkdownBlock(Trim(table)) + "\n");
  return part;
}

Part Machines(const proto::Results& results) {
  Part part;
  part.title = "Hardware";
  part.folded = true;
  std::set<std::string> seen = {""};
  for (const proto::Environment& environment : results.environments()) {
    const std::string text = HardwareText(environment);
    if (seen.insert(text).second)
      part.items.push_back("- " + MarkdownCode(text, false, 400) + "\n");
  }
  return part;
}

std::string Opening(const Comparison& comparison) {
  const proto::Results& results = comparison.results;
  // The fingerprint comes before any text from the results, which could imitate it.
  std::string text = fmt::format("## {}\n<!-- assay-fingerprint: {} -->\n",
                                 HeadlineOf(comparison).Text(), comparison.Fingerprint());
  if (!results.baseline().label().empty()) {
    text += fmt::format("\nAgainst {}. A ratio is the new time over the old.\n",
                        MarkdownCode(results.baseline().label()));
  }
  std::string gaps;
  for (const std::string& line : DescribeGaps(results))
    gaps += "- " + MarkdownCode(line, false, 300) + "\n";
  if (!gaps.empty()) text += "\n**Unchecked:**\n\n" + gaps;
  text += Differs(comparison.Surroundings());
  if (!gaps.empty() && !results.notes().empty()) text += "\nNotes:\n";
  for (int i = 0; i < results.notes_size() && text.size() < 5000; ++i) {
    text += (i == 0 ? "\n- " : "- ") + MarkdownCode(results.notes(i), false, 300) + "\n";
  }
  return text;
}

}  // namespace

std::string MarkdownReport(const Comparison& comparison) {
  const proto::Results& results = comparison.results;
  const HardwareNames places(comparison);
  std::vector<Part> parts;
  for (int i = 0; i < kChanges; ++i) {
    parts.push_back(Changes(comparison, static_cast<Change>(i), places));
    if (static_cast<Change>(i) == Change::kCounter) parts.push_back(Details(results));
  }
  parts.push_back(OtherCosts(comparison, places));
  parts.push_back(History(results));
  if (!results.has_baseline()) parts.push_back(Times(comparison, places));
  parts.push_back(Models(comparison, places));
  parts.push_back(Machines(results));
  std::erase_if(parts, [](const Part& part) { return part.items.empty(); });

  std::string text = Opening(comparison);
  size_t room = kMaxMarkdownBytes - text.size();
  size_t later = 0;
  for (const Part& part : parts) {
    room -= kFrameBytes + part.footer.size();
    later += Bytes(part);
  }
  // Each part leaves up to half of the room to those after it, so the worst gets the most.
  for (const Part& part : parts) {
    later -= Bytes(part);
    const size_t share = std::min(Bytes(part), room - std::min(later, room / 2));
    text += RenderPart(part, share);
    room -= share;
  }
  return text;
}

}  // namespace assay
