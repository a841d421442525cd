#include "runner/results/import/columns.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <set>

#include "runner/base/error.h"
#include "runner/base/glob.h"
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

bool SaysOnly(const std::vector<std::string>& header, Words words) {
  return std::ranges::all_of(header, [&](const std::string& word) { return Among(word, words); });
}

// Whether a column describes the run, as a date does, and so differs between any two runs.
bool AboutTheRun(const std::vector<std::string>& header) {
  return Says(header, {"date", "datetime", "timestamp", "stamp", "commit", "sha", "revision",
                       "host", "hostname", "note", "notes", "comment", "comments", "message"});
}

// A header's digits are no part of its words, so p50 and q1 are `p` and `q`.
bool SaysStatistic(const std::vector<std::string>& header) {
  return Says(header, {"p", "q", "median", "mean", "avg", "average", "min", "max", "best", "worst",
                       "percentile", "value"});
}

// The unit of time that a header names, other than one that something is counted per.
std::optional<double> UnitOfHeader(const std::vector<std::string>& header) {
  for (size_t i = 0; i < header.size(); ++i) {
    if (TimeUnit(header[i]) && (i == 0 || header[i - 1] != "per")) return TimeUnit(header[i]);
  }
  return std::nullopt;
}

bool SaysTime(const std::string& name, const std::vector<std::string>& header) {
  if (Says(header, {"date", "datetime", "timestamp", "stamp"})) return false;
  const bool word = std::ranges::any_of(header, [](const std::string& each) {
    return each.ends_with("time") || each.find("latenc") != std::string::npos ||
           Among(each, {"times", "timing", "duration", "elapsed"});
  });
  const std::optional<double> unit = UnitOfHeader(header);
  // An s may also be a plural, a dimension or the end of a rate, as in thread(s), S and tokens_s.
  const std::string lower = Lower(name);
  return word || (unit && (*unit < 1e9 || SaysStatistic(header) || Says(header, {"seconds"}) ||
                           lower.find(" (s") != lower.npos || lower.find("[s") != lower.npos));
}

bool SaysRate(const std::vector<std::string>& header) {
  for (size_t i = 1; i < header.size(); ++i) {
    if (header[i - 1] == "per" && TimeUnit(header[i])) return true;
  }
  return Says(header, {"throughput", "bandwidth", "speedup", "tflops", "gflops", "tops", "fps",
                       "qps", "tps", "gbps"});
}

// As `latency_std` and `std dev (ms)` do, and `std_sort_ms` does not.
bool SaysNoise(std::vector<std::string> header) {
  std::erase_if(header, [](const std::string& word) {
    return TimeUnit(word) ||
           Among(word, {"dev", "deviation", "err", "error", "of", "per", "time", "latency"});
  });
  return !header.empty() && Among(header.back(), {"std", "stddev", "stdev", "sd", "stderr", "noise",
                                                  "variance", "cv", "iqr"});
}

bool SaysCount(const std::vector<std::string>& header) {
  return Says(header,
              {"memory", "mem", "bytes", "kb", "mb", "gb", "kib", "mib", "gib", "size", "count",
               "batch", "ratio", "iterations", "iters", "id", "pid", "seed", "version"});
}

bool HoldsDates(const Csv& csv, size_t column) {
  return std::ranges::any_of(csv.rows, [&](const CsvRow& row) {
    return column < row.cells.size() && KindOfCell(row.cells[column]) == CellKind::kNumeric &&
           (GlobMatch("???\?-?\?-??*", row.cells[column]) ||
            GlobMatch("*/*/????*", row.cells[column]));
  });
}

// The role that the header alone gives a column.
Role RoleOfHeader(const std::string& name) {
  const std::vector<std::string> header = WordsOf(name);
  // An unnamed column of numbers is the index that pandas and R write.
  if (name.empty()) return Role::kIgnored;
  if (Says(header, {"unit", "units"}) && !UnitOfHeader(header)) return Role::kUnit;
  const bool time = SaysTime(name, header);
  const bool error = Says(header, {"error", "errors", "err", "exception", "failure", "failures",
                                   "failed", "fail", "mismatch", "mismatches", "crashed", "oom"});
  // The noise of a measurement is neither a measurement nor a count.
  if (SaysNoise(header)) return Role::kIgnored;
  if (time && error) return Role::kIgnored;
  if (time && !Says(header, {"speedup", "ratio"})) return Role::kTime;
  if (SaysRate(header)) return Role::kRate;
  if (error || Says(header, {"diff", "difference", "rmse", "mse", "mae", "returncode", "rc"}) ||
      (Says(header, {"exit", "return"}) && Says(header, {"code", "status"})))
    return Role::kError;
  if (AboutTheRun(header)) return Role::kIgnored;
  if (Says(header,
           {"status",  "result", "verdict", "outcome",    "accuracy", "correct", "correctness",
            "pass",    "passed", "success", "ok",         "allclose", "close",   "match",
            "matches", "equal",  "valid",   "validation", "verified", "check"}))
    return Role::kStatus;
  return Role::kValue;
}

// Whether the cells of a column of values may be something else than counts.
bool LooksUnclear(const Csv& csv, size_t column) {
  const std::vector<std::string> header = WordsOf(csv.header.cells[column]);
  if (SaysCount(header)) return false;
  const bool statistic =
      SaysStatistic(header) &&
      std::ranges::all_of(header, [](const std::string& word) { return SaysStatistic({word}); });
  if (statistic || Says(header, {"cycles", "ticks"}) || (header.size() > 1 && UnitOfHeader(header)))
    return true;
  return std::ranges::any_of(csv.rows, [&](const CsvRow& row) {
    if (column >= row.cells.size()) return false;
    const std::string& cell = row.cells[column];
    const size_t mark = cell.find_last_of(".,");
    return TruthOf(cell) || (KindOfCell(cell) == CellKind::kNumeric && mark != cell.npos &&
                             cell.find_first_of("123456789", mark) != cell.npos);
  });
}

// Whether a column is mostly text that names things, and not outcomes such as "pass".
bool HoldsLabels(const Csv& csv, size_t column) {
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
    const bool key = !column.hinted && (named || (labels[i] && !values));
    if (key) column.role = Role::kKey;
    values = values || column.measured();
    found = found || key;
  }
  if (!found) columns[0].role = Role::kKey;
}

// A column `unit` or `time_unit` serves all that need one, and `latency_unit` those that share its
// other words.
void FindUnitColumns(std::vector<Column>& columns) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].role != Role::kUnit) continue;
    const std::vector<std::string> about = WordsOf(columns[i].name);
    const bool general = SaysOnly(about, {"unit", "units", "time", "of"});
    for (Column& column : columns) {
      const std::vector<std::string> header = WordsOf(column.name);
      const bool named = std::ranges::any_of(
          about, [&](const std::string& word) { return std::ranges::count(header, word) > 0; });
      const bool needs =
          column.role == Role::kTime || column.role == Role::kUnclear || Says(header, {"result"});
      if (column.measured() && (named || (general && needs && !column.unit_column)))
        column.unit_column = i;
    }
  }
}

// assay's own --csv has a row for each test already, and columns that only describe it.
bool UseOwnColumns(const Csv& csv, const TableHints& hints, std::vector<Column>& columns) {
  if (!fmt::format("{}", fmt::join(csv.header.cells, ",")).starts_with("id,device,hardware,op,"))
    return false;
  for (Column& column : columns) {
    if (column.hinted) continue;
    const bool key = hints.keys.empty() && Among(column.name, {"id", "device", "hardware"});
    column.role = key ? Role::kKey : Role::kIgnored;
    if (column.name == "fails_run") column.role = Role::kError;
    if (column.name == "median_ns") column.role = Role::kTime;
  }
  return true;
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
  if (Among(word, {"ok", "pass", "passed", "success", "succeeded", "correct", "✓", "✔", "✅"}) ||
      word.starts_with("pass_")) {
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
  if (Among(word, {"s", "sec", "secs", "second", "seconds"})) return 1e9;
  return std::nullopt;
}

bool IsRateUnit(std::string_view unit) { return SaysRate(WordsOf(unit)); }

bool IsQuantity(std::string_view cell) {
  std::optional<CsvNumber> number = ParseCsvNumber(cell, '.');
  if (!number) number = ParseCsvNumber(cell, ',');
  if (!number) return false;
  const std::string& unit = number->unit;
  return Among(unit, {"", "%", "x", "×"}) || TimeUnit(Lower(unit)) || unit.ends_with('B') ||
         IsRateUnit(unit);
}

bool NamesError(const std::string& header) { return RoleOfHeader(header) == Role::kError; }

std::optional<bool> TruthOf(std::string_view cell) {
  const std::string word = Lower(cell);
  if (Among(word, {"true", "yes"})) return true;
  if (Among(word, {"false", "no"})) return false;
  return std::nullopt;
}

std::optional<Role> RoleOfKind(std::string_view kind) {
  if (TimeUnit(kind)) return Role::kTime;
  for (const auto& [word, role] : {std::pair{"rate", Role::kRate},
                                   {"error", Role::kError},
                                   {"count", Role::kValue},
                                   {"status", Role::kStatus},
                                   {"ignore", Role::kIgnored}}) {
    if (kind == word) return role;
  }
  return std::nullopt;
}

std::string PlainHeader(std::string_view header) {
  std::string plain;
  const std::vector<std::string> words = WordsOf(header);
  for (size_t i = 0; i < words.size(); ++i) {
    if (!TimeUnit(words[i]) || (i > 0 && words[i - 1] == "per")) plain += words[i];
  }
  std::ranges::copy_if(header, std::back_inserter(plain),
                       [](char c) { return c >= '0' && c <= '9'; });
  return plain;
}

std::vector<Column> ClassifyColumns(const Csv& csv, const TableHints& hints) {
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
    column.role = RoleOfHeader(column.name);
    column.counts = SaysCount(WordsOf(column.name));
    if (column.role == Role::kTime && HoldsDates(csv, i)) column.role = Role::kIgnored;
    if (column.role == Role::kTime) column.unit_ns = UnitOfHeader(WordsOf(column.name));
    labels.push_back((column.role == Role::kValue || column.name.empty()) && HoldsLabels(csv, i));
    if (column.role == Role::kValue && LooksUnclear(csv, i)) {
      column.role = Role::kUnclear;
    } else if (labels.back()) {
      column.role = Role::kIgnored;
    }
    if (const auto hint = hints.kinds.find(Lower(column.name)); hint != hints.kinds.end()) {
      column.role = RoleOfKind(hint->second).value_or(column.role);
      column.unit_ns = TimeUnit(hint->second);
      column.hinted = true;
    }
  }
  if (!UseOwnColumns(csv, hints, columns) && hints.keys.empty()) ChooseKeys(labels, columns);
  UseKeys(csv, hints.keys, columns);
  FindUnitColumns(columns);
  return columns;
}

}  // namespace assay
