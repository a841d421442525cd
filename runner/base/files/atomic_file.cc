#include "runner/base/files/atomic_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstring>
#include <vector>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/handles.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStagedPrefix = ".assay-staged-";

[[noreturn]] void CannotWrite(const fs::path& file, int error) {
  const char* advice = "choose a file in a folder that you can write to";
  if (error == ENOSPC || error == EDQUOT) advice = "free some space and try again";
  if (error == EFBIG) advice = "raise the limit on the size of files with `ulimit -f`";
  if (error == EMFILE) advice = "raise the limit on open files with `ulimit -n`";
  throw InputError(
      fmt::format("cannot write {}: {}; {}", Shown(file), std::strerror(error), advice));
}

// `file` is for messages.
Sink SinkInto(const Fd& fd, const fs::path& file) {
  return [&fd, &file](std::string_view piece) {
    while (!piece.empty()) {
      const ssize_t written = write(fd.get(), piece.data(), piece.size());
      if (written < 0 && errno != EINTR) CannotWrite(file, errno);
      if (written > 0) piece.remove_prefix(written);
    }
  };
}

Producer InOnePiece(std::string_view contents) {
  return [contents](const Sink& sink) { sink(contents); };
}

// Unlike fs::canonical, this also follows a link to a file that does not exist yet.
fs::path FollowLinks(const fs::path& file) {
  fs::path target = file;
  std::error_code error;
  for (int links = 0; fs::is_symlink(target, error); ++links) {
    if (links == 40) CannotWrite(file, ELOOP);
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  return target;
}

fs::path FolderOf(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

// Whether to write in place. /dev/stdout counts even when it leads to a regular file, because the
// shell has that file open and would not see a replacement.
bool IsStream(const fs::path& file) {
  std::error_code ignored;
  return fs::is_other(file, ignored) || file == "/dev/stdout" || file == "/dev/stderr" ||
         file.parent_path() == "/dev/fd";
}

void CheckReplaceable(const fs::path& file) {
  std::error_code ignored;
  if (file.empty()) throw InputError("expected the name of a file to write, found an empty one");
  if (!file.has_filename() || fs::is_directory(file, ignored)) CannotWrite(file, EISDIR);
  if (access(file.c_str(), W_OK) != 0 && errno != ENOENT) CannotWrite(file, errno);
}

}  // namespace

StagedFile::StagedFile(const fs::path& file, std::string_view contents)
    : StagedFile(file, InOnePiece(contents)) {}

StagedFile::StagedFile(const fs::path& file, const Producer& produce) : file_(FollowLinks(file)) {
  CheckReplaceable(file_);
  std::error_code made;
  fs::create_directories(FolderOf(file_), made);
  if (made) CannotWrite(file, made.value());

  // mkstemp would do, but its files are private whatever the umask says.
  Fd fd;
  for (int attempt = 0; fd.get() < 0; ++attempt) {
    staged_ = FolderOf(file_) / fmt::format("{}{}-{}", kStagedPrefix, getpid(), attempt);
    fd = Fd(open(staged_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (fd.get() < 0 && errno != EEXIST) CannotWrite(file, errno);
  }
  struct stat old = {};
  if (stat(file_.c_str(), &old) == 0) fchmod(fd.get(), old.st_mode & 0777U);
  try {
    produce(SinkInto(fd, file));
    if (fsync(fd.get()) != 0 && errno != EINVAL) CannotWrite(file, errno);
  } catch (...) {
    unlink(staged_.c_str());
    throw;
  }
}

StagedFile::~StagedFile() {
  if (!staged_.empty()) unlink(staged_.c_str());
}

void StagedFile::Commit() {
  if (rename(staged_.c_str(), file_.c_str()) != 0) CannotWrite(file_, errno);
  staged_.clear();
  const Fd folder(open(FolderOf(file_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0) fsync(folder.get());
}

void WriteAtomically(const fs::path& file, std::string_view contents) {
  WriteAtomically(file, InOnePiece(contents));
}

void WriteAtomically(const fs::path& file, const Producer& produce) {
  if (!IsStream(file)) {
    StagedFile(file, produce).Commit();
    return;
  }
  const Fd fd(open(file.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (fd.get() < 0) CannotWrite(file, errno);
  produce(SinkInto(fd, file));
}

void CheckWritable(const fs::path& file) {
  const fs::path target = IsStream(file) ? file : FollowLinks(file);
  CheckReplaceable(target);
  if (IsStream(file)) return;
  // Only a real write finds a full disk or a quota. The deepest existing folder gets it.
  fs::path folder = FolderOf(target);
  std::error_code ignored;
  while (folder != FolderOf(folder) && !fs::exists(folder, ignored)) folder = FolderOf(folder);
  std::string probe = folder / (std::string(kStagedPrefix) + "XXXXXX");
  const Fd fd(mkostemp(probe.data(), O_CLOEXEC));
  if (fd.get() < 0) CannotWrite(file, errno);
  unlink(probe.c_str());
  SinkInto(fd, file)("\n");
}

void RemoveStagedFiles(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> staged;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    if (it->path().filename().string().starts_with(kStagedPrefix)) staged.push_back(it->path());
  }
  for (const fs::path& file : staged) fs::remove(file, error);
}

// The lock is on a file because NFS does not share a lock on a folder between machines.
FolderLock::FolderLock(const std::filesystem::path& folder) : file_(folder / ".assay-lock") {
  const auto refuse = [&](int error) {
    throw InputError(fmt::format("cannot lock {} for writing: {}; nothing was changed",
                                 Shown(folder), std::strerror(error)));
  };
  std::error_code made;
  std::filesystem::create_directories(folder, made);
  if (made) refuse(made.value());
  while (true) {
    fd_ = Fd(open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (fd_.get() < 0) refuse(errno);
    if (flock(fd_.get(), LOCK_EX) != 0) refuse(errno);
    // The last holder removed the file that it held, which may be the one opened here.
    struct stat held = {};
    struct stat named = {};
    if (fstat(fd_.get(), &held) == 0 && stat(file_.c_str(), &named) == 0 &&
        held.st_ino == named.st_ino) {
      return;
    }
  }
}

FolderLock::~FolderLock() { unlink(file_.c_str()); }

}  // namespace assay
