#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory_resource>
#include <unordered_map>

#include "runner/base/error.h"
#include "runner/base/text.h"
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

// Returns false for a time whose unit is in neither the cell nor the header.
bool ReadCell(const std::string& cell, const Column& column, char decimal_mark,
              proto::Result& result) {
  const CellKind kind = KindOfCell(cell);
  if (kind == CellKind::kNotAvailable) SetSkipped(result, cell);
  const bool yes = Lower(cell) == "true" || Lower(cell) == "yes";
  if (kind == CellKind::kError || (kind == CellKind::kText && !yes)) SetFailed(result, cell);
  if (kind != CellKind::kNumeric) return true;

  const std::optional<CsvNumber> number = ParseCsvNumber(cell, decimal_mark);
  const bool time = column.role == Role::kTime;
  const std::optional<double> unit = number ? TimeUnit(number->unit) : std::nullopt;
  if (!number || (time && !number->unit.empty() && !unit)) {
    throw InputError(
        fmt::format("expected a {} such as 12{}5, an error name or N/A under `{}`, found `{}`",
                    time ? "time" : "number", decimal_mark, column.name, cell));
  }
  if (time) {
    SetTime(result, number->value * unit.value_or(column.unit_ns.value_or(kMillisecond)));
    return unit || column.unit_ns;
  }
  // With its unit in the name, 2 MB and 2 GB are not the same count.
  const std::string name = column.name + (number->unit.empty() ? "" : " in " + number->unit);
  (*result.mutable_counters())[name] = number->value;
  return true;
}

}  // namespace

proto::Results ReadTable(std::string_view text, const std::vector<std::string>& keys) {
  const Csv csv = ParseCsv(text);
  const std::vector<Column> columns = ClassifyColumns(csv, keys);
  std::vector<size_t> measured;
  std::vector<std::string> ignored;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    if (column.role == Role::kTime || column.role == Role::kValue) measured.push_back(i);
    if (column.role == Role::kIgnored && !column.name.empty()) ignored.push_back(column.name);
  }
  const char decimal_mark = FindDecimalMark(csv, measured);

  proto::Results results;
  results.set_tool("CSV");
  results.add_environments();
  bool units = true;
  // The map is freed in one piece. Freeing its nodes one by one would fragment the heap, which
  // slows down the reading of the next large table.
  std::pmr::monotonic_buffer_resource pool;
  std::pmr::unordered_map<std::pmr::string, int> lines(csv.rows.size(), &pool);
  for (const CsvRow& row : csv.rows) {
    const std::string name = RowName(row, columns);
    try {
      for (const size_t i : measured) {
        if (i >= row.cells.size()) break;
        if (row.cells[i].empty()) continue;
        const int first = lines.emplace(name, row.line).first->second;
        if (name.empty() || first != row.line) {
          throw InputError(fmt::format(
              "expected one row for each test, found {}; give --key COLUMN for each column that "
              "tells rows apart",
              name.empty() ? "one without a name"
                           : fmt::format("`{}` here and on line {}", name, first)));
        }
        const Column& column = columns[i];
        units &= ReadCell(row.cells[i], column, decimal_mark,
                          AddTest(results, name + "/" + column.name, column.name, name));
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
  if (!units) results.add_notes("times without a unit are shown as milliseconds");
  if (!ignored.empty()) {
    results.add_notes(fmt::format("columns left out, as no time, counter or status: {}",
                                  fmt::join(ignored, ", ")));
  }
  return results;
}

}  // namespace assay
