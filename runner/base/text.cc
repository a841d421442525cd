#include "runner/base/text.h"

#include <fmt/chrono.h>
#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <numeric>

namespace assay {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replace = diagonal + (a[i] == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replace, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

bool IsPrintable(char32_t code) {
  if (code == '\n' || code == '\t') return true;
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  // These break a line or turn the direction of the text.
  const bool layout = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool forbidden_in_xml = code == 0xFFFE || code == 0xFFFF;
  return !control && !layout && !forbidden_in_xml;
}

// Three significant digits of a number below 1,000 or so, never with an exponent.
std::string ThreeDigits(double value) {
  return fmt::format("{:.{}f}", value, (value < 9.995 ? 1 : 0) + (value < 99.95 ? 1 : 0));
}

}  // namespace

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  if (text.empty()) return parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;) {
    replaced.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  replaced += text;
  return replaced;
}

std::string DidYouMean(std::string_view word, const std::vector<std::string>& words) {
  const std::string lower = Lower(word.substr(0, 200));
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, lower.size() / 3) + 1;
  for (const std::string& candidate : words) {
    const size_t distance = EditDistance(lower, Lower(candidate));
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? "" : fmt::format("; did you mean `{}`?", *nearest);
}

std::string ShellQuote(std::string_view word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(word);
  }
  return "'" + ReplaceAll(word, "'", R"('\'')") + "'";
}

std::string Printable(std::string_view text) {
  std::string printable;
  const auto escape = [&](char byte) {
    printable += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  };
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    const char* invalid = utf8::find_invalid(next, end);
    while (next != invalid) {
      const char* start = next;
      if (IsPrintable(utf8::unchecked::next(next))) {
        printable.append(start, next);
      } else {
        std::for_each(start, next, escape);
      }
    }
    if (next != end) escape(*next++);
  }
  return printable;
}

size_t CountCharacters(std::string_view text) {
  const std::string valid = utf8::replace_invalid(text);
  return utf8::distance(valid.begin(), valid.end());
}

std::string Count(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string FormatBytes(double bytes) {
  if (bytes < 1024) return Count(static_cast<int64_t>(bytes), "byte");
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return ThreeDigits(bytes) + " " + unit;
  }
  return fmt::format("{:.3g} PiB", bytes / 1024);
}

std::string FormatNanoseconds(double ns) {
  for (const char* unit : {"ns", "µs", "ms"}) {
    if (ns < 999.5) return ThreeDigits(ns) + " " + unit;
    ns /= 1000;
  }
  return ThreeDigits(ns) + " s";
}

std::string NowText() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

}  // namespace assay
