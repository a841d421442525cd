#include "runner/report/escape.h"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>

#include "runner/base/text.h"

namespace assay {
namespace {

// Shortens valid UTF-8 to `most` bytes, less the start of a character that would be cut in two.
std::string Cut(std::string text, size_t most) {
  if (text.size() <= most) return text;
  text.resize(most);
  text.erase(utf8::find_invalid(text.begin(), text.end()), text.end());
  return text + "…";
}

// Replaces each character of `special` by what `with` gives for it.
template <class With>
std::string Replace(std::string_view text, std::string_view special, const With& with) {
  std::string replaced;
  replaced.reserve(text.size());
  for (size_t at = 0; (at = text.find_first_of(special)) != std::string_view::npos;) {
    replaced.append(text.substr(0, at)).append(with(text[at]));
    text.remove_prefix(at + 1);
  }
  return replaced.append(text);
}

// More backticks than any run of them in `text`.
std::string Fence(std::string_view text, size_t least) {
  size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    least = std::max(least, run + 1);
  }
  std::string fence(least, '`');
  return fence;
}

}  // namespace

std::string Lines(std::string_view text, size_t most) {
  return Cut(Printable(text.substr(0, std::min(text.size(), most) + 4)), most);
}

std::string OneLine(std::string_view text, size_t most) {
  return Replace(Lines(text, most), "\n\t", [](char c) { return c == '\n' ? "\\n" : " "; });
}

std::string WithoutLogCommands(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  // GitHub ignores any Unicode space before a command, so all that is not ASCII counts as blank.
  bool blank = true;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const std::string_view rest = text.substr(i);
    const bool command =
        (blank && rest.starts_with("::")) || rest.starts_with("##[") || rest.starts_with("##vso[");
    safe += c;
    if (command) safe += '\\';
    blank =
        c == '\n' || (blank && (c == ' ' || c == '\t' || static_cast<unsigned char>(c) >= 0x80));
  }
  return safe;
}

std::string WorkflowText(std::string_view text, bool property) {
  return Replace(Printable(text), property ? "%\n:," : "%\n",
                 [](char c) { return fmt::format("%{:02X}", static_cast<int>(c)); });
}

std::string MarkdownCode(std::string_view text, bool in_table, size_t most) {
  std::string code;
  for (const char c : std::string(Trim(OneLine(text, most)))) {
    // Renderers disagree about a bar that already follows a backslash.
    if (c == '|' && in_table) {
      code += code.ends_with('\\') ? "\\x7c" : "\\|";
    } else {
      code += c;
    }
  }
  if (code.empty()) return code;
  const std::string fence = Fence(code, 1);
  const char* pad = fence.size() > 1 || code.ends_with('\\') ? " " : "";
  return fence + pad + code + pad + fence;
}

std::string MarkdownBlock(std::string_view text, std::string_view language) {
  const std::string lines = Printable(text.substr(0, text.find_last_not_of('\n') + 1));
  return fmt::format("{0}{1}\n{2}\n{0}\n", Fence(lines, 3), language, lines);
}

std::string XmlText(std::string_view text) {
  return Replace(Printable(text), "<>&\"'",
                 [](char c) { return fmt::format("&#{};", static_cast<int>(c)); });
}

std::string ScriptString(std::string_view text) {
  return '"' +
         Replace(Printable(text), "<>&\"\\\n\t",
                 [](char c) { return fmt::format("\\u{:04x}", static_cast<int>(c)); }) +
         '"';
}

std::string CsvText(std::string_view text) {
  const std::string line = OneLine(text, 30000);
  // A spreadsheet that divides at semicolons starts a cell after each, whatever the quotes say.
  std::string cell;
  bool starts = true;
  for (const char c : line) {
    if (starts && (c == '=' || c == '+' || c == '-' || c == '@')) cell += '\'';
    starts = c == ';' || (starts && (c == ' ' || c == '"'));
    cell += c;
    if (c == '"') cell += c;
  }
  return cell.find_first_of(",;\"") == std::string::npos ? cell : '"' + cell + '"';
}

}  // namespace assay
