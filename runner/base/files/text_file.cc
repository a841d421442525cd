#include "runner/base/files/text_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "runner/base/error.h"
#include "runner/base/handles.h"
#include "runner/base/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using std::string_view_literals::operator""sv;

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr std::array<std::pair<std::string_view, const char*>, 5> kMarks = {{
    {kUtf8Mark, "UTF-8"},
    {"\xFF\xFE\0\0"sv, "UTF-32LE"},
    {"\0\0\xFE\xFF"sv, "UTF-32BE"},
    {"\xFF\xFE", "UTF-16LE"},
    {"\xFE\xFF", "UTF-16BE"},
}};

// Converts as far as the input is valid, and returns whether that was all of it.
bool Convert(std::string_view input, const std::string& from, const std::string& to,
             std::string& output) {
  iconv_t opened = iconv_open(to.c_str(), from.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    throw InputError(
        fmt::format("this system cannot convert {} to {}; save files as UTF-8", from, to));
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  char* in = const_cast<char*>(input.data());
  size_t in_left = input.size();
  std::array<char, 16384> block;
  while (in_left > 0) {
    char* out = block.data();
    size_t out_left = block.size();
    const bool stopped = iconv(converter.get(), &in, &in_left, &out, &out_left) == SIZE_MAX;
    const bool invalid = stopped && errno != E2BIG;
    output.append(block.data(), out);
    if (invalid) return false;
  }
  return true;
}

bool IsAscii(std::string_view bytes) {
  uint64_t all = 0;
  for (; bytes.size() >= sizeof all; bytes.remove_prefix(sizeof all)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof word);
    all |= word;
  }
  for (const char c : bytes) all |= static_cast<uint8_t>(c);
  return (all & 0x8080808080808080U) == 0;
}

// Converts `bytes`, which were saved as `saved` says, in place. Returns as Convert does.
bool ToUtf8(const Text& saved, std::string& bytes) {
  if (IsAscii(bytes)) return true;
  std::string utf8;
  utf8.reserve(bytes.size());
  const bool valid =
      Convert(std::string_view(bytes).substr(saved.mark.size()), saved.encoding, "UTF-8", utf8);
  bytes = std::move(utf8);
  return valid;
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

Text DecodeText(std::string bytes, const std::string& name) {
  Text text;
  for (const auto& [mark, encoding] : kMarks) {
    if (!bytes.starts_with(mark)) continue;
    text.mark = mark;
    text.encoding = encoding;
    break;
  }
  const bool valid = ToUtf8(text, bytes);

  int number = 1;
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("{}:{}: {}", name, number, why));
  };
  // Lines only move forwards, so a large file is held once.
  size_t kept = 0;
  std::string_view::iterator feed = {};
  for (std::string_view rest = bytes; !rest.empty(); ++number) {
    // Searched again only once it is passed, since a file may have no LF at all.
    if (number == 1 || feed < rest.begin())
      feed = rest.begin() + std::min(rest.find('\n'), rest.size());
    std::string_view line(rest.begin(), feed);
    line = line.substr(0, line.find('\r'));
    rest.remove_prefix(line.size());
    // Files joined with `cat` keep their marks.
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
    std::memmove(&bytes[kept], line.data(), line.size());
    kept += line.size();
    if (rest.empty()) break;
    const bool crlf = rest.starts_with("\r\n");
    bytes[kept++] = '\n';
    if (number == 1) text.crlf = crlf;
    rest.remove_prefix(crlf ? 2 : 1);
  }
  if (!valid) {
    refuse(fmt::format("expected {} text, found bytes of another encoding; save the file as UTF-8",
                       text.encoding));
  }
  bytes.resize(kept);
  text.utf8 = std::move(bytes);
  return text;
}

Text ReadText(const fs::path& file, size_t limit) {
  return DecodeText(ReadBytes(file, limit), Shown(file));
}

std::string EncodeText(const Text& text) {
  std::string lines;
  for (const char c : text.utf8) {
    if (c == '\n' && text.crlf) lines += '\r';
    lines += c;
  }
  std::string bytes = text.mark;
  if (!Convert(lines, "UTF-8", text.encoding, bytes)) {
    throw InputError("expected UTF-8 text to write, found bytes of another encoding");
  }
  return bytes;
}

}  // namespace assay
