// What the header and the cells of a table's column say that it holds.
#ifndef ASSAY_RUNNER_RESULTS_IMPORT_COLUMNS_H_
#define ASSAY_RUNNER_RESULTS_IMPORT_COLUMNS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runner/results/import/csv.h"
#include "runner/results/import/table_hints.h"

namespace assay {

enum class CellKind { kEmpty, kNotAvailable, kNumeric, kSuccess, kError, kText };

CellKind KindOfCell(std::string_view cell);

// Nanoseconds in one "ms", "µs" and so on.
std::optional<double> TimeUnit(std::string_view word);

// Whether a unit, such as GB/s or TFLOPS, is one of speed.
bool IsRateUnit(std::string_view unit);
// Whether a cell is a number with at most a unit, unlike 8x128, 3dunet or 2027-03-01.
bool IsQuantity(std::string_view cell);
// Whether a header such as `max_err` names an error.
bool NamesError(const std::string& header);
// The value of a cell such as "True" or "no".
std::optional<bool> TruthOf(std::string_view cell);

struct Column {
  enum class Role {
    kKey,
    kTime,
    kRate,
    kError,    // The size or the name of an error, or whether there was one.
    kStatus,   // Whether the test passed.
    kValue,    // Counts, or statuses that need no header to be understood.
    kUnclear,  // It may be any of those, unless its cells have a unit.
    kUnit,     // The unit of other cells in its row.
    kIgnored,
  };

  bool measured() const {
    return role != Role::kKey && role != Role::kUnit && role != Role::kIgnored;
  }

  std::string name;
  Role role = Role::kValue;
  std::optional<double> unit_ns;      // Of a time, if the header or --column names it.
  std::optional<size_t> unit_column;  // The one that has its cells' units.
  bool counts = false;                // The header says that it holds counts, sizes or ids.
  bool hinted = false;                // --column gave it its role.
};

// The role that a KIND of --column stands for.
std::optional<Column::Role> RoleOfKind(std::string_view kind);

// Throws InputError.
std::vector<Column> ClassifyColumns(const Csv& csv, const TableHints& hints);

// A header without its case, its punctuation and any unit of time.
std::string PlainHeader(std::string_view header);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_IMPORT_COLUMNS_H_
