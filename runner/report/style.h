// Formats text for a terminal, with colour where that is wanted and with aligned columns.
#ifndef ASSAY_RUNNER_REPORT_STYLE_H_
#define ASSAY_RUNNER_REPORT_STYLE_H_

#include <string>
#include <string_view>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

class Style {
 public:
  explicit Style(bool colour = false) : colour_(colour) {}
  // Uses colour if `fd` is a terminal, unless NO_COLOR is set.
  static Style For(int fd);

  std::string Bold(std::string_view text) const { return Paint("1", text); }
  std::string Dim(std::string_view text) const { return Paint("2", text); }
  std::string Of(proto::Verdict verdict, std::string_view text) const;

 private:
  std::string Paint(std::string_view code, std::string_view text) const;

  bool colour_;
};

// Whether `fd` is a terminal that can redraw a line.
bool IsTerminal(int fd);

// Pads the cells into lines. `alignment` has `l` or `r` for each column. A row of one cell is a
// heading, and is left as it is.
std::vector<std::string> AlignColumns(const std::vector<std::vector<std::string>>& rows,
                                      std::string_view alignment);

// The lines of AlignColumns as one text.
std::string TableText(const std::vector<std::vector<std::string>>& rows,
                      std::string_view alignment);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_STYLE_H_
