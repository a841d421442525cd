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

// The folders without repeats, however they are spelled. Each keeps its last place.
std::vector<std::filesystem::path> DistinctFolders(
    const std::vector<std::filesystem::path>& folders);

// Reads a file or a pipe.
std::string ReadBytes(const std::filesystem::path& file, size_t limit = kMaxTextBytes);

struct Text {
  std::string utf8;  // With LF line ends and no byte-order mark.
  // How it was saved.
  std::string encoding = "UTF-8";
  std::string mark;
  bool crlf = false;
};

// Takes UTF-8, or UTF-16 or UTF-32 with a byte-order mark, and any line ends. Refuses
// merge-conflict markers. `name` is for messages.
Text DecodeText(std::string bytes, const std::string& name);
Text ReadText(const std::filesystem::path& file, size_t limit = kMaxTextBytes);
// The bytes of `text.utf8` as the file was saved.
std::string EncodeText(const Text& text);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_TEXT_FILE_H_
