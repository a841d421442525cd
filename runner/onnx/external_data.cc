#include "runner/onnx/external_data.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <charconv>

#include "runner/base/files/text_file.h"
#include "runner/base/handles.h"
#include "runner/onnx/basics.h"

namespace assay::importer {
namespace {

namespace fs = std::filesystem;

uint64_t Number(const std::map<std::string, std::string>& entries, const char* key,
                uint64_t usual) {
  const auto found = entries.find(key);
  if (found == entries.end()) return usual;
  const std::string& text = found->second;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), usual);
  Require(error == std::errc() && end == text.data() + text.size(),
          "expected a whole number as the external data's {}, found `{}`", key, text);
  return usual;
}

bool StaysInside(const fs::path& relative) {
  return !relative.empty() && relative.is_relative() &&
         *relative.lexically_normal().begin() != "..";
}

fs::path Confined(const fs::path& folder, const std::string& location) {
  Require(location.find('\0') == std::string::npos && StaysInside(location),
          "expected external data inside the model's folder, found `{}`", location);
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  fs::path file = error ? root : fs::canonical(root / location, error);
  Require(!error, "cannot open the external data `{}`: {}; it belongs beside the model", location,
          error.message());
  Require(StaysInside(file.lexically_relative(root)),
          "the external data `{}` is a link that leaves the model's folder; copy the file there",
          location);
  return file;
}

}  // namespace

std::function<void(std::byte*)> ExternalData(const fs::path& folder,
                                             const std::map<std::string, std::string>& entries,
                                             size_t bytes) {
  const auto location = entries.find("location");
  Require(location != entries.end(), "expected a location for the external data, found none");
  const fs::path file = Confined(folder, location->second);
  const uint64_t offset = Number(entries, "offset", 0);
  const uint64_t length = Number(entries, "length", bytes);
  Require(length == bytes, "expected {} bytes of external data, found a length of {}", bytes,
          length);
  struct stat checked = {};
  Require(stat(file.c_str(), &checked) == 0 && S_ISREG(checked.st_mode),
          "expected the external data `{}` to be a regular file", location->second);
  const auto size = static_cast<uint64_t>(checked.st_size);
  Require(offset <= size && bytes <= size - offset,
          "expected {} bytes at offset {} of `{}`, which has only {}; was it copied whole?", bytes,
          offset, location->second, size);

  // Opened for each read, because a model may have more files than a process may hold open.
  return [=](std::byte* to) {
    const Fd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    const int error = errno;
    Require(fd.get() >= 0, "cannot open {}: {}", Shown(file),
            std::generic_category().message(error));
    struct stat opened = {};
    bool intact = fstat(fd.get(), &opened) == 0 && opened.st_dev == checked.st_dev &&
                  opened.st_ino == checked.st_ino;
    for (size_t done = 0; intact && done < bytes;) {
      const ssize_t count =
          pread(fd.get(), to + done, bytes - done, static_cast<off_t>(offset + done));
      if (count < 0 && errno == EINTR) continue;
      intact = count > 0;
      done += count;
    }
    Require(intact, "{} changed or became unreadable after the model was loaded", Shown(file));
  };
}

}  // namespace assay::importer
