#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <memory_resource>
#include <set>
#include <unordered_map>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/results/import/any_results.h"
#include "runner/results/import/columns.h"
#include "runner/results/import/readers.h"

namespace assay {
namespace {

using Role = Column::Role;

constexpr double kMillisecond = 1e6;

std::string RowName(const CsvRow& row, const std::vector<Column>& columns) {
  std::string name;
  for (size_t i = 0; i < row.cells.size(); ++i) {
    if (columns[i].role != Role::kKey || row.cells[i].empty()) continue;
    name += (name.empty() ? "" : "/") + row.cells[i];
  }
  return name;
}

// A cell of words: an outcome, or the name of an error.
void ReadWords(const std::string& cell, const Column& column, proto::Result& result) {
  const CellKind kind = KindOfCell(cell);
  const std::optional<bool> truth = TruthOf(cell);
  if (column.role == Role::kError) {
    const bool none = truth ? !*truth
                            : (kind == CellKind::kEmpty || kind == CellKind::kNotAvailable ||
                               kind == CellKind::kSuccess);
    if (!none || Lower(cell) == "nan") SetFailed(result, cell);
  } else if (truth && (column.role == Role::kUnclear || column.role == Role::kValue)) {
    (*result.mutable_counters())[result.kernel()] = *truth ? 1 : 0;
    if (!column.hinted) result.set_meaning(proto::Result::UNCLEAR);
  } else if (kind == CellKind::kNotAvailable) {
    SetSkipped(result, cell);
  } else if (kind != CellKind::kSuccess && !truth.value_or(false)) {
    SetFailed(result, cell);
  }
}

proto::Result::Meaning MeaningOf(const Column& column, const std::string& unit) {
  if (column.role == Role::kRate || (!column.hinted && IsRateUnit(unit)))
    return proto::Result::RATE;
  if (column.role == Role::kError) return proto::Result::ERROR_SIZE;
  const bool unclear = column.role == Role::kUnclear || column.role == Role::kStatus;
  if (column.hinted || column.counts || unit.ends_with('B')) return proto::Result::PLAIN;
  return unclear ? proto::Result::UNCLEAR : proto::Result::WHOLE;
}

// `row_unit` is what a column of units says about the cell.
void ReadNumber(const std::string& cell, const Column& column, const std::string& row_unit,
                char decimal_mark, proto::Result& result) {
  const std::optional<CsvNumber> number = ParseCsvNumber(cell, decimal_mark);
  const std::string unit = number && !number->unit.empty() ? number->unit : row_unit;
  const std::optional<double> unit_ns = TimeUnit(Lower(unit));
  const bool time = column.role == Role::kTime;
  if (!number || (time && !unit.empty() && !unit_ns)) {
    throw InputError(
        fmt::format("expected a {} such as 12{}5, an error name or N/A under `{}`, found `{}`{}",
                    time ? "time" : "number", decimal_mark, column.name, cell,
                    row_unit.empty() ? "" : " in " + row_unit));
  }
  if (number->unit.empty() && unit_ns && column.unit_ns && unit_ns != column.unit_ns) {
    throw InputError(fmt::format("the row gives `{}` the unit {}, and its header another; keep one",
                                 column.name, unit));
  }
  if (time || (unit_ns && !column.hinted && column.role != Role::kError)) {
    SetTime(result, number->value * unit_ns.value_or(column.unit_ns.value_or(kMillisecond)));
    if (!unit_ns && !column.unit_ns) result.set_meaning(proto::Result::BARE_TIME);
  } else if (column.role == Role::kStatus && column.hinted) {
    if (number->value == 0) SetFailed(result, cell);
  } else {
    // With its unit in the name, 2 MB and 2 GB are not the same count.
    (*result.mutable_counters())[result.kernel() + (unit.empty() ? "" : " in " + unit)] =
        number->value;
    result.set_meaning(MeaningOf(column, unit));
  }
}

const std::string& CellAt(const CsvRow& row, std::optional<size_t> column) {
  static const std::string none;
  return column && *column < row.cells.size() ? row.cells[*column] : none;
}

std::set<std::string> ColumnNames(const proto::Results& table) {
  std::set<std::string> names;
  for (const proto::Result& cell : table.results()) names.insert(cell.kernel());
  return names;
}

// The columns that only `table` has, by their plain headers.
std::map<std::string, std::vector<std::string>> OwnColumns(const std::set<std::string>& table,
                                                           const std::set<std::string>& other) {
  std::map<std::string, std::vector<std::string>> own;
  for (const std::string& name : table) {
    if (!other.contains(name)) own[PlainHeader(name)].push_back(name);
  }
  return own;
}

}  // namespace

proto::Results ReadTable(std::string_view text, const TableHints& hints) {
  const Csv csv = ParseCsv(text);
  const std::vector<Column> columns = ClassifyColumns(csv, hints);
  std::vector<size_t> measured;
  std::vector<std::string> ignored;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    if (column.measured()) measured.push_back(i);
    if (column.role == Role::kIgnored && !column.name.empty()) ignored.push_back(column.name);
  }
  const char decimal_mark =
      hints.decimal_mark != 0 ? hints.decimal_mark : FindDecimalMark(csv, measured);

  proto::Results results;
  results.set_tool("CSV");
  results.add_environments();
  // The map is freed in one piece. Freeing its nodes one by one would fragment the heap, which
  // slows down the reading of the next large table.
  std::pmr::monotonic_buffer_resource pool;
  std::pmr::unordered_map<std::pmr::string, int> lines(csv.rows.size(), &pool);
  for (const CsvRow& row : csv.rows) {
    const std::string name = RowName(row, columns);
    try {
      for (const size_t i : measured) {
        const Column& column = columns[i];
        const std::string& cell = CellAt(row, i);
        // In a column of errors, an empty cell is good news.
        if (cell.empty() && (column.role != Role::kError || name.empty())) continue;
        const int first = lines.emplace(name, row.line).first->second;
        if (name.empty() || first != row.line) {
          throw InputError(fmt::format(
              "expected one row for each test, found {}; give --key COLUMN for each column that "
              "tells rows apart",
              name.empty() ? "one without a name"
                           : fmt::format("`{}` here and on line {}", name, first)));
        }
        proto::Result& result = AddTest(results, name + "/" + column.name, column.name, name);
        // An error's name may start with a number, as "502 Bad Gateway" does.
        if (column.role == Role::kError ? IsQuantity(cell)
                                        : KindOfCell(cell) == CellKind::kNumeric) {
          ReadNumber(cell, column, CellAt(row, column.unit_column), decimal_mark, result);
        } else {
          ReadWords(cell, column, result);
        }
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {}: {}", row.line, error.what()));
    }
  }
  if (results.results().empty()) {
    throw InputError(
        fmt::format("line {}: read this as the header of a CSV table, and found no time, "
                    "counter or status below it",
                    csv.header.line));
  }
  if (std::ranges::count(results.results(), proto::Result::BARE_TIME, &proto::Result::meaning) > 0)
    results.add_notes("times without a unit are shown as milliseconds");
  if (!ignored.empty()) {
    results.add_notes(fmt::format("columns left out, as no time, counter or status: {}",
                                  fmt::join(ignored, ", ")));
  }
  return results;
}

void MatchColumns(const proto::Results& now, proto::Results& old) {
  if (now.tool() != "CSV") return;
  const std::set<std::string> before = ColumnNames(old);
  const std::set<std::string> after = ColumnNames(now);
  const auto gained = OwnColumns(after, before);
  std::map<std::string, std::string> renamed;
  for (const auto& [plain, names] : OwnColumns(before, after)) {
    const auto match = gained.find(plain);
    if (names.size() == 1 && match != gained.end() && match->second.size() == 1)
      renamed[names[0]] = match->second[0];
  }
  for (proto::Result& cell : *old.mutable_results()) {
    const auto found = renamed.find(cell.kernel());
    if (found == renamed.end()) continue;
    google::protobuf::Map<std::string, double> counters;
    for (const auto& [name, value] : cell.counters())
      counters[found->second + name.substr(found->first.size())] = value;
    cell.mutable_counters()->swap(counters);
    cell.set_kernel(found->second);
    cell.set_id(cell.case_name() + "/" + found->second);
  }
}

}  // namespace assay
