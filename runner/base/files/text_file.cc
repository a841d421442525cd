#include "runner/base/files/text_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>

#include "runner/base/error.h"
#include "runner/base/handles.h"
#include "runner/base/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using std::string_view_literals::operator""sv;

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
// UTF-32LE comes before UTF-16LE, because its mark starts with that of UTF-16LE.
constexpr std::array<Encoding, 5> kMarkedEncodings = {{
    {"UTF-8", kUtf8Mark, 1, false},
    {"UTF-32LE", "\xFF\xFE\0\0"sv, 4, false},
    {"UTF-32BE", "\0\0\xFE\xFF"sv, 4, true},
    {"UTF-16LE", "\xFF\xFE", 2, false},
    {"UTF-16BE", "\xFE\xFF", 2, true},
}};

// How many bits up in its code unit the byte at `offset` of a file belongs.
size_t ShiftOfByte(const Encoding& encoding, size_t offset) {
  const size_t byte = offset % encoding.unit_bytes;
  return 8 * (encoding.big_endian ? encoding.unit_bytes - 1 - byte : byte);
}

// Converts `bytes` to UTF-8 as far as they are valid, and returns whether that was all of them.
bool ToUtf8(const Encoding& encoding, std::string& bytes) {
  if (encoding.unit_bytes == 1) {
    const size_t size = bytes.size();
    bytes.erase(utf8::find_invalid(bytes.begin(), bytes.end()), bytes.end());
    return bytes.size() == size;
  }
  const bool whole_units = bytes.size() % encoding.unit_bytes == 0;
  std::vector<uint32_t> units(bytes.size() / encoding.unit_bytes);
  for (size_t i = 0; i < units.size() * encoding.unit_bytes; ++i) {
    const uint32_t byte = static_cast<uint8_t>(bytes[i]);
    units[i / encoding.unit_bytes] |= byte << ShiftOfByte(encoding, i);
  }
  bytes.clear();
  const auto out = std::back_inserter(bytes);
  try {
    if (encoding.unit_bytes == 2) utf8::utf16to8(units.begin(), units.end(), out);
    if (encoding.unit_bytes == 4) utf8::utf32to8(units.begin(), units.end(), out);
  } catch (const utf8::exception&) {
    return false;
  }
  return whole_units;
}

// `text` must be valid UTF-8.
std::string FromUtf8(const Encoding& encoding, const std::string& text) {
  if (encoding.unit_bytes == 1) return text;
  std::vector<uint32_t> units;
  if (encoding.unit_bytes == 2) utf8::utf8to16(text.begin(), text.end(), std::back_inserter(units));
  if (encoding.unit_bytes == 4) utf8::utf8to32(text.begin(), text.end(), std::back_inserter(units));
  std::string bytes(units.size() * encoding.unit_bytes, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<char>(units[i / encoding.unit_bytes] >> ShiftOfByte(encoding, i));
  }
  return bytes;
}

bool IsConflictMarker(std::string_view line) {
  return line.starts_with("<<<<<<<") || line.starts_with("=======") ||
         line.starts_with(">>>>>>>") || line.starts_with("|||||||");
}

}  // namespace

std::string Shown(const fs::path& file) {
  std::error_code ignored;
  const fs::path relative = file.lexically_relative(fs::current_path(ignored));
  const bool inside = !relative.empty() && *relative.begin() != "..";
  return Printable((inside ? relative : file).string());
}

std::vector<fs::path> DistinctFolders(const std::vector<fs::path>& folders) {
  std::vector<fs::path> distinct;
  for (const fs::path& folder : folders) {
    std::error_code ignored;
    std::erase_if(distinct, [&](const fs::path& earlier) {
      return earlier == folder || fs::equivalent(earlier, folder, ignored);
    });
    distinct.push_back(folder);
  }
  return distinct;
}

std::string ReadBytes(const fs::path& file, size_t limit) {
  const auto unreadable = [&] {
    const int error = errno;
    return InputError(fmt::format("cannot read {}: {}", Shown(file), std::strerror(error)));
  };
  const auto too_large = [&](const std::string& size) {
    return InputError(fmt::format("{}: expected at most {}, found {}; split it into smaller files",
                                  Shown(file), FormatBytes(limit), size));
  };
  const Fd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (fd.get() < 0 || fstat(fd.get(), &status) != 0) throw unreadable();
  if (static_cast<size_t>(status.st_size) > limit) throw too_large(FormatBytes(status.st_size));
  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, 16384> block;
  while (const ssize_t got = read(fd.get(), block.data(), block.size())) {
    if (got < 0 && errno != EINTR) throw unreadable();
    if (got > 0) bytes.append(block.data(), got);
    if (bytes.size() > limit) throw too_large("more");
  }
  return bytes;
}

void CheckTextSize(const fs::path& file, size_t bytes) {
  if (bytes <= kMaxTextBytes) return;
  throw InputError(fmt::format("{} would take {}, and the limit is {}; select fewer tests",
                               Shown(file), FormatBytes(bytes), FormatBytes(kMaxTextBytes)));
}

Text DecodeText(std::string bytes, const std::string& name) {
  Text text;
  const auto* marked = std::ranges::find_if(
      kMarkedEncodings, [&](const Encoding& encoding) { return bytes.starts_with(encoding.mark); });
  if (marked != kMarkedEncodings.end()) text.encoding = *marked;
  const bool valid = ToUtf8(text.encoding, bytes);

  int number = 1;
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("{}:{}: {}", name, number, why));
  };
  text.utf8.reserve(bytes.size());
  for (std::string_view rest = bytes; !rest.empty(); ++number) {
    std::string_view line(
        rest.begin(), std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }));
    rest.remove_prefix(line.size());
    // Files that were joined with `cat` have a mark at the start of each part.
    while (line.starts_with(kUtf8Mark)) line.remove_prefix(kUtf8Mark.size());
    if (line.find('\0') != std::string_view::npos) {
      refuse(
          "expected text, found a zero byte, as in a binary file or in UTF-16 without a "
          "byte-order mark; save the file as UTF-8");
    }
    if (IsConflictMarker(line)) {
      refuse(fmt::format("found the merge-conflict marker `{}`; resolve the conflict first",
                         line.substr(0, 7)));
    }
    text.utf8 += line;
    if (rest.empty()) break;
    text.utf8 += '\n';
    const std::string_view line_end =
        rest.starts_with("\r\n") ? "\r\n" : (rest[0] == '\r' ? "\r" : "\n");
    if (number == 1) text.line_end = line_end;
    rest.remove_prefix(line_end.size());
  }
  if (!valid) {
    refuse(fmt::format("expected {} text, found bytes of another encoding; save the file as UTF-8",
                       text.encoding.name));
  }
  return text;
}

Text ReadText(const fs::path& file, size_t limit) {
  return DecodeText(ReadBytes(file, limit), Shown(file));
}

std::string EncodeText(const Text& text) {
  if (!utf8::is_valid(text.utf8.begin(), text.utf8.end())) {
    throw InputError("expected UTF-8 text to write, found bytes of another encoding");
  }
  return std::string(text.encoding.mark) +
         FromUtf8(text.encoding, ReplaceAll(text.utf8, "\n", text.line_end));
}

}  // namespace assay
