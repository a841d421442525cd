// Small string helpers that do not depend on the locale.
#ifndef ASSAY_RUNNER_BASE_TEXT_H_
#define ASSAY_RUNNER_BASE_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

std::string Lower(std::string_view text);
std::string_view Trim(std::string_view text);
// Empty parts are kept, so "a,,b" has three. Empty text has none.
std::vector<std::string> Split(std::string_view text, char separator);
// `from` must not be empty.
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);

// "; did you mean `x`?" for the nearest of `words`, or nothing when none is near.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& words);

// Quotes `word` for a POSIX shell, if it needs that.
std::string ShellQuote(std::string_view word);

// Makes text from a plugin or a file safe to show. Bytes that are not UTF-8, and control characters
// other than newlines and tabs, become `\xNN`.
std::string Printable(std::string_view text);
// The number of Unicode characters, which is the width of most text in a terminal.
size_t CountCharacters(std::string_view text);

// "1 test", "2 tests".
std::string Count(int64_t count, std::string_view noun);
std::string FormatBytes(double bytes);
std::string FormatNanoseconds(double ns);
// The time in UTC, as 2027-03-01T12:00:00Z.
std::string NowText();

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_TEXT_H_
