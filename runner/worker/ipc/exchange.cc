#include "runner/worker/ipc/exchange.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace assay {

Exchange::Exchange()
    : inputs_(CheckSystem(memfd_create("assay-inputs", MFD_CLOEXEC), "memfd_create")),
      outputs_(CheckSystem(memfd_create("assay-outputs", MFD_CLOEXEC), "memfd_create")),
      pages_(CheckSystem(memfd_create("assay-pages", MFD_CLOEXEC), "memfd_create")) {}

void Exchange::Release() const {
  for (const int fd : {inputs(), outputs(), pages()}) CheckSystem(ftruncate(fd, 0), "ftruncate");
}

std::span<std::byte> MemoryFile::Edit(size_t size) {
  struct stat file = {};
  CheckSystem(fstat(fd_, &file), "fstat");
  if (static_cast<size_t>(file.st_size) < size) {
    CheckSystem(ftruncate(fd_, static_cast<off_t>(size)), "ftruncate");
  }
  return Map(size, PROT_READ | PROT_WRITE);
}

void MemoryFile::Write(size_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0 && (errno == ENOMEM || errno == ENOSPC)) throw std::bad_alloc();
    offset += CheckSystem(written, "pwrite");
    bytes = bytes.subspan(written);
  }
}

std::span<std::byte> MemoryFile::Map(size_t size, int protection) {
  if (size > mapping_.size() || (protection & ~protection_) != 0) {
    mapping_ = Mapping(std::max(size, size_t{64} << 20U), protection, fd_);
    protection_ = protection;
  }
  return {mapping_.data(), size};
}

}  // namespace assay
