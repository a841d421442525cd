#include "runner/results/import/columns.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <set>

#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

using Role = Column::Role;
using Words = std::initializer_list<std::string_view>;

bool Among(std::string_view word, Words words) { return std::ranges::count(words, word) > 0; }

// Splits a header such as "gpuTime (ms)" into gpu, time and ms. A slash becomes the word "per".
std::vector<std::string> WordsOf(std::string_view header) {
  std::string spaced;
  char last = ' ';
  for (const char c : header) {
    const bool upper = c >= 'A' && c <= 'Z';
    if (upper && last >= 'a' && last <= 'z') spaced += ' ';
    const bool letter = upper || (c >= 'a' && c <= 'z') || static_cast<unsigned char>(c) >= 0x80;
    spaced += c == '/' ? " per " : std::string(1, letter ? c : ' ');
    last = c;
  }
  std::vector<std::string> words = Split(Lower(spaced), ' ');
  std::erase(words, "");
  return words;
}

bool Says(const std::vector<std::string>& header, Words words) {
  return std::ranges::any_of(header, [&](const std::string& word) { return Among(word, words); });
}

// Whether a column describes the run, as a date does, and so differs between any two runs.
bool AboutTheRun(const std::vector<std::string>& header) {
  return Says(header,
              {"date", "datetime", "timestamp", "stamp", "commit", "sha", "revision", "host",
               "hostname", "unit", "note", "notes", "comment", "comments", "message"});
}

void FindTime(const std::vector<std::string>& header, Column& column) {
  bool time = false;
  for (size_t i = 0; i < header.size(); ++i) {
    const std::string& word = header[i];
    if (i > 0 && header[i - 1] == "per" && TimeUnit(word)) continue;
    if (!column.unit_ns) column.unit_ns = TimeUnit(word);
    time = time || word.ends_with("time") || word.find("latenc") != std::string::npos ||
           Among(word, {"times", "timing", "duration", "elapsed", "seconds"}) ||
           TimeUnit(word).value_or(1e9) < 1e9;
  }
  if (!time) return;
  // The noise of a time is neither a time nor a count.
  const bool noise = Says(header, {"std", "stddev", "stdev", "sd", "noise", "variance"});
  if (noise) column.role = Role::kIgnored;
  if (!noise && !Says(header, {"speedup", "ratio"})) column.role = Role::kTime;
}

// Whether a cell is a number with at most a unit, unlike 8x128, 3dunet or 2027-03-01.
bool IsQuantity(std::string_view cell) {
  std::optional<CsvNumber> number = ParseCsvNumber(cell, '.');
  if (!number) number = ParseCsvNumber(cell, ',');
  if (!number) return false;
  const std::string& unit = number->unit;
  return Among(unit, {"", "%", "x", "×"}) || TimeUnit(unit) || unit.ends_with('B') ||
         unit.ends_with("/s");
}

// Whether a column is mostly text that names things, and not outcomes such as "pass".
bool HoldsLabels(const Csv& csv, size_t column) {
  if (Says(WordsOf(csv.header.cells[column]), {"status", "result", "verdict", "outcome", "accuracy",
                                               "correct", "pass", "passed", "success", "ok"})) {
    return false;
  }
  int lead = 0;
  for (const CsvRow& row : csv.rows) {
    if (column >= row.cells.size()) continue;
    const CellKind kind = KindOfCell(row.cells[column]);
    if (kind == CellKind::kSuccess) return false;
    if (kind == CellKind::kNumeric) lead += IsQuantity(row.cells[column]) ? -1 : 1;
    if (kind == CellKind::kText || (kind == CellKind::kError && column == 0)) ++lead;
  }
  return lead > 0;
}

// Chooses the columns that name a row: any called `name` or the like, and the columns of labels
// that come before the first value. If there are none, it is the first column.
void ChooseKeys(const std::vector<bool>& labels, std::vector<Column>& columns) {
  bool values = false;
  bool found = false;
  for (size_t i = 0; i < columns.size(); ++i) {
    Column& column = columns[i];
    const bool named = Among(Lower(column.name), {"name", "test", "benchmark", "model", "kernel"});
    const bool key = named || (labels[i] && !values && !AboutTheRun(WordsOf(column.name)));
    if (key) column.role = Role::kKey;
    values = values || column.role == Role::kTime || column.role == Role::kValue;
    found = found || key;
  }
  if (!found) columns[0].role = Role::kKey;
}

void UseKeys(const Csv& csv, const std::vector<std::string>& keys, std::vector<Column>& columns) {
  for (const std::string& key : keys) {
    const auto column =
        std::ranges::find(columns, Lower(key), [](const Column& each) { return Lower(each.name); });
    if (column == columns.end()) {
      throw InputError(fmt::format("line {}: expected a column `{}` for --key, found {}",
                                   csv.header.line, key, fmt::join(csv.header.cells, ", ")));
    }
    column->role = Role::kKey;
  }
}

}  // namespace

CellKind KindOfCell(std::string_view cell) {
  if (cell.empty()) return CellKind::kEmpty;
  const std::string word = Lower(cell);
  if (Among(word, {"n/a", "#n/a", "na", "n.a.", "<na>", "nan", "null", "none", "-", "--", "–", "—",
                   "skip", "skipped", "unsupported"})) {
    return CellKind::kNotAvailable;
  }
  if (Among(word, {"ok", "pass", "passed", "success", "succeeded"}) || word.starts_with("pass_")) {
    return CellKind::kSuccess;
  }
  for (const char* part :
       {"error", "exception", "fail", "crash", "timeout", "timed out", "abort", "segfault",
        "mismatch", "out of memory", "wrong", "incorrect", "broken", "killed"}) {
    if (word.find(part) != std::string::npos) return CellKind::kError;
  }
  if (word == "oom") return CellKind::kError;
  const size_t digit = word.find_first_not_of("+-.,");
  const bool numeric = digit <= 2 && word[digit] >= '0' && word[digit] <= '9';
  return numeric ? CellKind::kNumeric : CellKind::kText;
}

std::optional<double> TimeUnit(std::string_view word) {
  if (Among(word, {"ns", "nsec", "nanoseconds"})) return 1;
  if (Among(word, {"us", "\u00b5s", "\u03bcs", "usec", "microseconds"})) return 1e3;
  if (Among(word, {"ms", "msec", "millis", "milliseconds"})) return 1e6;
  if (Among(word, {"s", "sec", "secs", "seconds"})) return 1e9;
  return std::nullopt;
}

std::vector<Column> ClassifyColumns(const Csv& csv, const std::vector<std::string>& keys) {
  const std::vector<std::string>& names = csv.header.cells;
  if (std::all_of(names.begin() + 1, names.end(), [](const std::string& name) {
        return name.empty() || KindOfCell(name) == CellKind::kNotAvailable ||
               name.find_first_not_of("0123456789.,") == std::string::npos;
      })) {
    throw InputError(fmt::format("line {}: expected a header that names the columns, found `{}`",
                                 csv.header.line, fmt::join(names, ",")));
  }
  std::vector<Column> columns;
  std::vector<bool> labels;
  std::set<std::string> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty() && !seen.insert(names[i]).second) {
      throw InputError(fmt::format("line {}: two columns are called `{}`; rename one",
                                   csv.header.line, names[i]));
    }
    Column& column = columns.emplace_back();
    column.name = names[i];
    const std::vector<std::string> words = WordsOf(column.name);
    FindTime(words, column);
    labels.push_back(column.role != Role::kTime && HoldsLabels(csv, i));
    // An unnamed column of numbers is the index that pandas and R write.
    if (labels.back() || column.name.empty() || AboutTheRun(words)) column.role = Role::kIgnored;
  }
  if (keys.empty()) ChooseKeys(labels, columns);
  UseKeys(csv, keys, columns);
  return columns;
}

}  // namespace assay
