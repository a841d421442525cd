// The rows and numbers of a table, as programs and spreadsheets save it. Everything here throws
// InputError, whose message starts with the line.
#ifndef ASSAY_RUNNER_RESULTS_IMPORT_CSV_H_
#define ASSAY_RUNNER_RESULTS_IMPORT_CSV_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

struct CsvRow {
  int line = 0;
  std::vector<std::string> cells;  // Trimmed, and without the empty ones at the end.
};

struct Csv {
  char delimiter = ',';
  CsvRow header;
  std::vector<CsvRow> rows;  // None is empty, or wider than the header.
};

// Finds the delimiter, and leaves out titles above the header.
Csv ParseCsv(std::string_view text);

struct CsvNumber {
  double value = 0;
  std::string unit;  // Whatever follows the digits.
};

// Whether the numbers in `columns` have a decimal point or a decimal comma. Throws if they could
// be read either way.
char FindDecimalMark(const Csv& csv, const std::vector<size_t>& columns);
// Empty unless the cell starts with a well-formed number. Digits may be grouped in threes.
std::optional<CsvNumber> ParseCsvNumber(std::string_view cell, char decimal_mark);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_IMPORT_CSV_H_
