#include "runner/report/style.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "runner/base/text.h"

namespace assay {

bool IsTerminal(int fd) {
  const char* term = std::getenv("TERM");
  return isatty(fd) != 0 && (term == nullptr || std::string_view(term) != "dumb");
}

Style Style::For(int fd) {
  const char* no_colour = std::getenv("NO_COLOR");
  return Style(IsTerminal(fd) && (no_colour == nullptr || *no_colour == '\0'));
}

std::string Style::Of(proto::Verdict verdict, std::string_view text) const {
  if (verdict == proto::PASS) return Paint("32", text);
  const bool bad =
      verdict == proto::FAIL || verdict == proto::REGRESSION || verdict == proto::XPASS;
  return Paint(bad ? "1;31" : "33", text);
}

std::string Style::Paint(std::string_view code, std::string_view text) const {
  return colour_ ? fmt::format("\033[{}m{}\033[0m", code, text) : std::string(text);
}

std::vector<std::string> AlignColumns(const std::vector<std::vector<std::string>>& rows,
                                      std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size() && row.size() > 1; ++i)
      widths[i] = std::max(widths[i], CountCharacters(row[i]));
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(row.size() > 1 ? widths[i] - CountCharacters(row[i]) : 0, ' ');
      line += (i > 0 ? "  " : "") + (alignment[i] == 'l' ? row[i] + padding : padding + row[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

std::string TableText(const std::vector<std::vector<std::string>>& rows,
                      std::string_view alignment) {
  std::string text;
  for (const std::string& line : AlignColumns(rows, alignment)) text += line + "\n";
  return text;
}

}  // namespace assay
