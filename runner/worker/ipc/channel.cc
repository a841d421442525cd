#include "runner/worker/ipc/channel.h"

#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include "runner/proto/worker.pb.h"

namespace assay {
namespace {

using Length = uint32_t;

bool ReadAll(int fd, char* to, size_t size) {
  while (size > 0) {
    const ssize_t got = recv(fd, to, size, 0);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    to += got;
    size -= got;
  }
  return true;
}

}  // namespace

bool Send(int fd, const google::protobuf::MessageLite& message) {
  std::string bytes(sizeof(Length), '\0');
  message.AppendToString(&bytes);
  const auto length = static_cast<Length>(bytes.size() - sizeof(Length));
  std::memcpy(bytes.data(), &length, sizeof length);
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

WarmUpNotice::~WarmUpNotice() {
  // A kernel may have forked, and returned in both processes.
  if (getpid() == worker_) Announce(false);
}

void WarmUpNotice::Announce(bool warming_up) {
  proto::Reply notice;
  notice.set_warming_up(warming_up);
  Send(kChannelFd, notice);
}

}  // namespace assay
