#include "runner/worker/ipc/protocol.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>

namespace assay {
namespace {

using Length = uint32_t;

// A file is mapped at least this far, so that small tests never need a new mapping.
constexpr size_t kLeastMapping = size_t{64} << 20U;

bool ReadAll(int fd, char* to, size_t size) {
  while (size > 0) {
    const ssize_t got = read(fd, to, size);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    to += got;
    size -= got;
  }
  return true;
}

}  // namespace

std::string Framed(const google::protobuf::MessageLite& message) {
  std::string bytes(sizeof(Length), '\0');
  if (!message.AppendToString(&bytes)) throw std::length_error("a message is too long to send");
  const auto length = static_cast<Length>(bytes.size() - sizeof(Length));
  std::memcpy(bytes.data(), &length, sizeof length);
  return bytes;
}

bool Send(int fd, const google::protobuf::MessageLite& message) {
  const std::string bytes = Framed(message);
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t sent = send(fd, bytes.data() + done, bytes.size() - done, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return false;
    done += sent;
  }
  return true;
}

bool Receive(int fd, google::protobuf::MessageLite& message) {
  Length length = 0;
  if (!ReadAll(fd, reinterpret_cast<char*>(&length), sizeof length)) return false;
  std::string bytes(length, '\0');
  return ReadAll(fd, bytes.data(), length) && message.ParseFromString(bytes);
}

bool IsWholeMessage(const std::string& bytes) {
  Length length = 0;
  if (bytes.size() < sizeof length) return false;
  std::memcpy(&length, bytes.data(), sizeof length);
  return bytes.size() - sizeof length >= length;
}

bool TakeMessage(std::string& bytes, google::protobuf::MessageLite& message) {
  Length length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  const bool parsed = message.ParseFromString(bytes.substr(sizeof length, length));
  bytes.erase(0, sizeof length + length);
  return parsed;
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
    mapping_ = Mapping(std::max(size, kLeastMapping), protection, fd_);
    protection_ = protection;
  }
  return {mapping_.data(), size};
}

}  // namespace assay
