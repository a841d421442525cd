// What the header and the cells of a table's column say that it holds.
#ifndef ASSAY_RUNNER_RESULTS_IMPORT_COLUMNS_H_
#define ASSAY_RUNNER_RESULTS_IMPORT_COLUMNS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runner/results/import/csv.h"

namespace assay {

enum class CellKind { kEmpty, kNotAvailable, kNumeric, kSuccess, kError, kText };

CellKind KindOfCell(std::string_view cell);

// Nanoseconds in one "ms", "µs" and so on.
std::optional<double> TimeUnit(std::string_view word);

struct Column {
  enum class Role { kKey, kTime, kValue, kIgnored };

  std::string name;
  Role role = Role::kValue;
  std::optional<double> unit_ns;  // Of a time, if the header names it.
};

// `keys` are the columns that name a row, or empty to choose them. Throws InputError.
std::vector<Column> ClassifyColumns(const Csv& csv, const std::vector<std::string>& keys);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_IMPORT_COLUMNS_H_
