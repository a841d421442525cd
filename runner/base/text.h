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
// Keeps empty parts, but empty text has none.
std::vector<std::string> Split(std::string_view text, char separator);

// `*` matches any run of characters, `/` included, and `?` any one.
bool GlobMatch(std::string_view pattern, std::string_view text);

// "; did you mean `x`?" for the nearest of `words`, or nothing when none is near.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& words);

// One word for a POSIX shell.
std::string ShellQuote(std::string_view word);

// Valid UTF-8 without control characters, newlines and tabs aside. For text that plugins supply.
std::string Printable(std::string_view text);

// "1 test", "2 tests".
std::string Count(int64_t count, std::string_view noun);
std::string FormatBytes(double bytes);
std::string FormatNanoseconds(double ns);
// The time in UTC, as 2027-03-01T12:00:00Z.
std::string NowText();

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_TEXT_H_
