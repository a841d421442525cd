#include "runner/results/import/table_hints.h"

#include <fmt/core.h>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/results/import/columns.h"

namespace assay {

TableHints ParseTableHints(const std::vector<std::string>& keys,
                           const std::vector<std::string>& columns, const std::string& decimal) {
  TableHints hints = {keys};
  for (const std::string& text : columns) {
    const size_t equals = text.rfind('=');
    const std::string kind = equals == text.npos ? "" : Lower(Trim(text.substr(equals + 1)));
    if (!RoleOfKind(kind)) {
      throw InputError(
          fmt::format("--column: expected NAME=KIND, where KIND is ns, us, ms, s, rate, error, "
                      "count, status or ignore, found `{}`",
                      Printable(text)));
    }
    hints.kinds[Lower(Trim(text.substr(0, equals)))] = kind;
  }
  if (Lower(decimal) == "point" || decimal == ".") hints.decimal_mark = '.';
  if (Lower(decimal) == "comma" || decimal == ",") hints.decimal_mark = ',';
  if (hints.decimal_mark == 0 && !decimal.empty()) {
    throw InputError(
        fmt::format("--decimal: expected point or comma, found `{}`", Printable(decimal)));
  }
  return hints;
}

}  // namespace assay
