#include "runner/results/import/csv.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <utility>

#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kSampledRows = 50;

// Spreadsheets pad and group with no-break spaces, and may write a typographer's minus or
// full-width brackets.
std::string Plain(std::string cell) {
  using Change = std::pair<std::string_view, std::string_view>;
  for (const auto& [from, to] : {Change{"\u00a0", " "},
                                 {"\u202f", " "},
                                 {"\u2212", "-"},
                                 {"\uff08", "("},
                                 {"\uff09", ")"}}) {
    if (cell.find(from) != std::string::npos) cell = ReplaceAll(cell, from, to);
  }
  return std::string(Trim(cell));
}

// `open_line` is set to the line of a quote that is never closed.
std::vector<CsvRow> SplitRows(std::string_view text, char delimiter, int line, size_t most,
                              int& open_line) {
  std::vector<CsvRow> rows;
  CsvRow row = {line, {}};
  std::string cell;
  bool blank = true;
  for (size_t i = 0; i <= text.size() && rows.size() < most; ++i) {
    const char c = i < text.size() ? text[i] : '\n';
    if (c == '\n') ++line;
    if (open_line > 0) {
      const bool doubled = text.substr(i, 2) == "\"\"";
      if (c != '"' || doubled) cell += c;
      if (c == '"' && !doubled) open_line = 0;
      i += doubled ? 1 : 0;
    } else if (c == '"' && blank) {
      open_line = line;
      blank = false;
    } else if (c == delimiter || c == '\n') {
      row.cells.push_back(Plain(std::exchange(cell, "")));
      blank = true;
      if (c == delimiter) continue;
      while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
      if (!row.cells.empty()) rows.push_back(std::move(row));
      row = {line, {}};
    } else {
      cell += c;
      blank = blank && c == ' ';
    }
  }
  return rows;
}

size_t Filled(const CsvRow& row) { return row.cells.size() - std::ranges::count(row.cells, ""); }

// Returns the delimiter that divides the most rows. A comma loses a tie, since it may also be a
// decimal mark.
char FindDelimiter(std::string_view text) {
  std::pair<ptrdiff_t, char> best = {0, ','};
  for (const char delimiter : {'\t', ';', '|', ','}) {
    int open_line = 0;
    const auto divided =
        std::ranges::count_if(SplitRows(text, delimiter, 1, kSampledRows, open_line),
                              [](const CsvRow& row) { return row.cells.size() > 1; });
    if (divided > best.first) best = {divided, delimiter};
  }
  return best.second;
}

// Returns the index of the first row after any titles. A title is a row of one cell, a comment, or
// a row that an empty line separates from a wider one below.
size_t FindHeader(const std::vector<CsvRow>& rows) {
  size_t header = 0;
  for (size_t i = 0; i + 1 < std::min(rows.size(), kSampledRows); ++i) {
    const CsvRow& next = rows[i + 1];
    const bool comment = rows[i].cells[0].starts_with('#') && rows[i].cells[0].size() > 1 &&
                         (next.cells[0].starts_with('#') || Filled(rows[i]) < Filled(next));
    const bool lone = header == i && (rows[i].cells.size() < 2 || comment);
    const bool apart =
        next.line > rows[i].line + 1 && next.cells.size() > rows[header].cells.size();
    if (lone || apart) header = i + 1;
  }
  return header;
}

std::string_view LeadingNumber(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const std::string_view number = cell.substr(0, cell.find_first_not_of("0123456789.,' "));
  return number.substr(0, number.find_last_not_of(' ') + 1);
}

// The decimal mark of a number, or zero if it has none or could be read either way, as 1,234 can.
char DecimalMarkOf(std::string_view number) {
  const size_t first = number.find_first_of(".,");
  const size_t last = number.find_last_of(".,");
  if (first == std::string_view::npos || number.find_first_of(kDigits) == std::string_view::npos) {
    return 0;
  }
  if (number[first] != number[last]) return number[last];
  if (first != last) return number.size() - last != 4 ? '\0' : (number[last] == '.' ? ',' : '.');
  const bool groups = number.size() - last == 4 && first >= 1 && first <= 3 && number[0] != '0';
  return groups ? '\0' : number[last];
}

}  // namespace

Csv ParseCsv(std::string_view text) {
  Csv csv;
  const bool hint = text.size() > 6 && Lower(text.substr(0, 4)) == "sep=" && text[5] == '\n';
  csv.delimiter = hint ? text[4] : FindDelimiter(text);
  int open_line = 0;
  csv.rows = SplitRows(text.substr(hint ? 6 : 0), csv.delimiter, hint ? 2 : 1, SIZE_MAX, open_line);
  if (open_line > 0) {
    throw InputError(fmt::format("line {}: this quote is never closed", open_line));
  }
  const size_t header = FindHeader(csv.rows);
  if (csv.rows.size() < header + 2 || csv.rows[header].cells.size() < 2) {
    throw InputError(
        "expected JSON from assay, Google Benchmark, nvbench or pytest-benchmark, or a CSV table "
        "with a header and a row for each test");
  }
  csv.header = csv.rows[header];
  csv.rows.erase(csv.rows.begin(), csv.rows.begin() + static_cast<ptrdiff_t>(header) + 1);
  // Files joined with `cat` repeat their header, and a table from a chat ends with its fence.
  std::erase_if(csv.rows, [&](const CsvRow& row) {
    return row.cells == csv.header.cells || (row.cells.size() == 1 && row.cells[0] == "```");
  });
  for (const CsvRow& row : csv.rows) {
    if (row.cells.size() <= csv.header.cells.size()) continue;
    throw InputError(fmt::format(
        "line {}: expected at most the {} cells of the header on line {}, found {}; name every "
        "column, and quote a cell that holds the delimiter",
        row.line, csv.header.cells.size(), csv.header.line, row.cells.size()));
  }
  return csv;
}

char FindDecimalMark(const Csv& csv, const std::vector<size_t>& columns) {
  std::map<char, int> votes;
  std::pair<int, std::string_view> point;
  std::pair<int, std::string_view> comma;
  for (const CsvRow& row : csv.rows) {
    for (const size_t column : columns) {
      if (column >= row.cells.size()) continue;
      const std::string_view number = LeadingNumber(row.cells[column]);
      ++votes[DecimalMarkOf(number)];
      if (point.first == 0 && number.find('.') != std::string_view::npos) {
        point = {row.line, number};
      }
      if (comma.first == 0 && number.find(',') != std::string_view::npos) {
        comma = {row.line, number};
      }
    }
  }
  if (votes['.'] + votes[','] > 0) return votes[','] > votes['.'] ? ',' : '.';
  // Spreadsheets use semicolons where the comma is the decimal mark, and the point groups digits.
  if (comma.first == 0 && (point.first == 0 || csv.delimiter != ';')) return '.';
  if (point.first != 0 && csv.delimiter == ',') return '.';
  const auto& [line, number] = comma.first != 0 ? comma : point;
  throw InputError(
      fmt::format("line {}: the {} of `{}` may mark decimals or thousands; give --decimal point or "
                  "--decimal comma",
                  line, comma.first != 0 ? "comma" : "point", number));
}

std::optional<CsvNumber> ParseCsvNumber(std::string_view cell, char decimal_mark) {
  const std::string_view number = LeadingNumber(cell);
  const size_t mark = std::min(number.find(decimal_mark), number.size());
  const std::string_view whole = number.substr(0, mark);
  const std::string_view decimals = number.substr(std::min(mark + 1, number.size()));
  if (decimals.find_first_not_of(kDigits) != std::string_view::npos) return std::nullopt;
  const bool grouped = whole.find_first_not_of(kDigits) != std::string_view::npos;
  std::string plain = cell.starts_with('-') ? "-" : "";
  for (size_t i = 0; i < whole.size(); ++i) {
    const bool digit = kDigits.find(whole[i]) != std::string_view::npos;
    if (grouped && digit == (i > 0 && (whole.size() - i) % 4 == 0)) return std::nullopt;
    if (digit) plain += whole[i];
  }
  plain += fmt::format(".{}{}", decimals, cell.substr(number.end() - cell.begin()));
  CsvNumber parsed;
  const auto [end, error] =
      std::from_chars(plain.data(), plain.data() + plain.size(), parsed.value);
  if (error != std::errc() || (grouped && whole[0] == '0')) return std::nullopt;
  parsed.unit = Trim(end);
  return parsed;
}

}  // namespace assay
