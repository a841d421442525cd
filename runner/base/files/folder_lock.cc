#include "runner/base/files/folder_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstring>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"

namespace assay {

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
