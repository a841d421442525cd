// Reads text as people save it. Everything here throws InputError.
#ifndef ASSAY_RUNNER_BASE_FILES_TEXT_FILE_H_
#define ASSAY_RUNNER_BASE_FILES_TEXT_FILE_H_

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

inline constexpr size_t kMaxTextBytes = size_t{16} << 20U;

// A path for messages: printable, and relative when it lies in the working folder.
std::string Shown(const std::filesystem::path& file);

// Drops each folder that is named again later, even under another spelling or through a link.
std::vector<std::filesystem::path> DistinctFolders(
    const std::vector<std::filesystem::path>& folders);

// Reads a file or a pipe of at most `limit` bytes.
std::string ReadBytes(const std::filesystem::path& file, size_t limit = kMaxTextBytes);

// Refuses to write `bytes` of text to `file` if they could not be read back.
void CheckTextSize(const std::filesystem::path& file, size_t bytes);

struct Encoding {
  std::string_view name = "UTF-8";
  std::string_view mark;  // The byte-order mark that starts the file, if it has one.
  size_t unit_bytes = 1;
  bool big_endian = false;
};

// A file's text, and how it was saved, so that an edited copy can be saved in the same way.
struct Text {
  std::string utf8;  // With LF line ends and no byte-order mark.
  Encoding encoding;
  std::string_view line_end = "\n";  // That of its first line.
};

// Takes UTF-8, or UTF-16 or UTF-32 with a byte-order mark, and any line ends. Any other encoding is
// refused, never guessed, and so are merge-conflict markers. `name` is for messages.
Text DecodeText(std::string bytes, const std::string& name);
Text ReadText(const std::filesystem::path& file, size_t limit = kMaxTextBytes);
// The bytes to save for `text.utf8`, in the encoding and with the line ends that the file had.
std::string EncodeText(const Text& text);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_TEXT_FILE_H_
