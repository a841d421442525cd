// What the user has said about a CSV table, where its own text can be read in two ways.
#ifndef ASSAY_RUNNER_RESULTS_IMPORT_TABLE_HINTS_H_
#define ASSAY_RUNNER_RESULTS_IMPORT_TABLE_HINTS_H_

#include <map>
#include <string>
#include <vector>

namespace assay {

struct TableHints {
  std::vector<std::string> keys;  // The columns that name a row. If none, the header decides.
  std::map<std::string, std::string> kinds = {};  // By a column's name in lower case.
  char decimal_mark = 0;                          // Zero lets the numbers decide.
};

// Takes the values of --key, --column and --decimal. Throws InputError.
TableHints ParseTableHints(const std::vector<std::string>& keys,
                           const std::vector<std::string>& columns, const std::string& decimal);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_IMPORT_TABLE_HINTS_H_
