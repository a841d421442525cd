#include "runner/worker/ipc/fork_server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>

#include "runner/worker/ipc/channel.h"

namespace assay {
namespace {

// A worker with gigabytes of memory takes a while to end.
constexpr double kAnswerSeconds = 120;

}  // namespace

ForkServer::ForkServer(Command worker, double seconds, const std::atomic<bool>* stop) {
  std::array<int, 2> ends = {};
  CheckSystem(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  channel_ = Fd(ends[0]);
  {
    const Fd far_channel(ends[1]);
    const Fd nothing(CheckSystem(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null"));
    // Files that the imports open must not get the numbers that a worker's descriptors will have.
    std::vector<int> fds(kPagesFd, nothing.get());
    fds[kChannelFd - 1] = far_channel.get();
    worker.arguments.emplace_back("fork");
    process_.emplace(worker, fds);
  }
  Await(seconds, stop);
}

pid_t ForkServer::Start(const std::vector<int>& fds) {
  return Ask(Verb::kStart, 0, fds).value_or(-1);
}

bool ForkServer::HasEnded(pid_t pid) { return Ask(Verb::kHasEnded, pid).value_or(1) != 0; }

int ForkServer::Reap(pid_t pid) { return Ask(Verb::kReap, pid).value_or(SIGKILL); }

std::optional<int32_t> ForkServer::Ask(Verb verb, pid_t pid, const std::vector<int>& fds) {
  if (!process_) return std::nullopt;
  std::array<int32_t, 2> request = {static_cast<int32_t>(verb), pid};
  iovec part = {request.data(), sizeof request};
  msghdr message = {};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  const size_t bytes = fds.size() * sizeof(int);
  std::vector<char> control(CMSG_SPACE(bytes));
  if (!fds.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    auto* header = reinterpret_cast<cmsghdr*>(control.data());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(bytes);
    std::memcpy(CMSG_DATA(header), fds.data(), bytes);
  }
  // If this fails, the server has gone, which Await finds out.
  while (sendmsg(channel_.get(), &message, MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
  return Await(kAnswerSeconds, nullptr);
}

std::optional<int32_t> ForkServer::Await(double seconds, const std::atomic<bool>* stop) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  pollfd waiting = {channel_.get(), POLLIN, 0};
  while (std::chrono::steady_clock::now() < deadline && (stop == nullptr || !*stop)) {
    if (poll(&waiting, 1, 25) <= 0) continue;
    int32_t answer = 0;
    if (recv(channel_.get(), &answer, sizeof answer, 0) == sizeof answer) return answer;
    break;
  }
  process_.reset();
  return std::nullopt;
}

}  // namespace assay
