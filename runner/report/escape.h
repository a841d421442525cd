// Makes text from kernels, plugins and files stay text, in each place where it is shown. What is
// not printable comes out as \xNN everywhere.
#ifndef ASSAY_RUNNER_REPORT_ESCAPE_H_
#define ASSAY_RUNNER_REPORT_ESCAPE_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace assay {

// Printable, without line ends or tabs, and cut to about `most` bytes.
std::string OneLine(std::string_view text, size_t most = 400);
// Printable, and cut to about `most` bytes.
std::string Lines(std::string_view text, size_t most);

// For the whole of what goes to a terminal or a CI log, in which GitHub and Azure would obey lines
// that look like their commands.
std::string WithoutLogCommands(std::string_view text);
// The message or a property of a GitHub workflow command.
std::string WorkflowText(std::string_view text, bool property = false);

// A code span, the one place where GitHub makes no link or mention. `in_table` protects bars.
std::string MarkdownCode(std::string_view text, bool in_table = false, size_t most = 200);
// A fenced block.
std::string MarkdownBlock(std::string_view text, std::string_view language = "text");

// For an element or a quoted attribute, in XML or HTML.
std::string XmlText(std::string_view text);
// A JSON string with its quotes, which may stand inside a script element.
std::string ScriptString(std::string_view text);
// A CSV cell that no spreadsheet takes for a formula.
std::string CsvText(std::string_view text);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_ESCAPE_H_
