#include "runner/worker/ipc/parent/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <utility>

#include "runner/base/machine.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {
namespace {

std::string_view NameOf(std::string_view variable) {
  return variable.substr(0, variable.find('='));
}

std::vector<std::string> Environment(const std::vector<std::string>& changes) {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  for (const std::string& change : changes) {
    std::erase_if(variables, [&](const std::string& old) { return NameOf(old) == NameOf(change); });
    if (change.find('=') != std::string::npos) variables.push_back(change);
  }
  return variables;
}

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// This runs between fork and exec, where a threaded program may only make system calls.
[[noreturn]] void BecomeChild(pid_t parent, const Command& command, const std::vector<Fd>& fds,
                              char** arguments, char** environment) {
  const char* folder = command.folder.c_str();
  if (!command.interactive) setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(127);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // When memory runs out, the system should take a worker and not the runner.
  const int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
  static_cast<void>(write(score, "1000", 4) < 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  for (size_t i = 0; i < fds.size(); ++i) dup2(fds[i].get(), static_cast<int>(i));
  if (*folder != 0 && chdir(folder) != 0) _exit(127);
  execve(arguments[0], arguments, environment);
  constexpr std::string_view kMessage =
      "the worker program cannot be started; rebuild or reinstall assay\n";
  static_cast<void>(write(STDERR_FILENO, kMessage.data(), kMessage.size()) < 0);
  _exit(127);
}

// A worker with gigabytes of memory takes a while to end.
constexpr double kAnswerSeconds = 120;

}  // namespace

Process::Process(const Command& command, const std::vector<int>& fds) {
  if (command.server != nullptr) pid_ = command.server->Start(fds);
  if (pid_ > 0) {
    server_ = command.server;
    Confine(pid_, AllowedCores());  // As a child of this thread would be.
    inherited_bytes_ = ResidentBytes();
    return;
  }
  const std::vector<std::string> variables = Environment(command.environment);
  std::vector<char*> arguments = Pointers(command.arguments);
  std::vector<char*> environment = Pointers(variables);
  // The child's descriptors, from 0 on. The copies have higher numbers than any that they will get,
  // and are made here because the child could not report running out of them.
  const Fd nothing(CheckSystem(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null"));
  std::vector<Fd> inherited;
  for (size_t i = 0; i <= fds.size(); ++i) {
    const int fd = i > 0 ? fds[i - 1] : command.interactive ? STDIN_FILENO : nothing.get();
    inherited.emplace_back(CheckSystem(fcntl(fd, F_DUPFD_CLOEXEC, fds.size() + 1), "fcntl"));
  }
  const pid_t parent = getpid();
  pid_ = CheckSystem(fork(), "cannot start a worker");
  if (pid_ == 0) BecomeChild(parent, command, inherited, arguments.data(), environment.data());
  struct sigaction ignore = {};
  ignore.sa_handler = SIG_IGN;
  if (command.interactive) sigaction(SIGINT, &ignore, &on_interrupt_.emplace());
}

void Process::Pause() const {
  if (pid_ < 0) return;
  kill(pid_, SIGSTOP);
  kill(-pid_, SIGSTOP);
  if (server_ != nullptr) {
    // Only its parent can wait for it.
    const std::string folder = "/proc/" + std::to_string(pid_);
    while (std::strchr("RSD", StateOfThread(folder)) != nullptr) usleep(20);
    return;
  }
  siginfo_t info = {};
  while (waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT) < 0 && errno == EINTR) {
  }
}

void Process::Resume() const {
  if (pid_ < 0) return;
  kill(-pid_, SIGCONT);
  kill(pid_, SIGCONT);
}

bool Process::HasEnded() const {
  if (server_ != nullptr) return pid_ < 0 || server_->HasEnded(pid_);
  siginfo_t info = {};
  return pid_ < 0 || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

int Process::Kill() {
  if (pid_ < 0) return status_;
  kill(pid_, SIGKILL);
  kill(-pid_, SIGKILL);
  if (server_ != nullptr) status_ = server_->Reap(pid_);
  while (server_ == nullptr && waitpid(pid_, &status_, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  if (on_interrupt_) sigaction(SIGINT, &*on_interrupt_, nullptr);
  return status_;
}

double Process::ResidentBytes() const {
  double size = 0;
  double resident = 0;
  double shared = 0;
  std::ifstream("/proc/" + std::to_string(pid_) + "/statm") >> size >> resident >> shared;
  return (resident - shared) * static_cast<double>(sysconf(_SC_PAGESIZE)) - inherited_bytes_;
}

ForkServer::ForkServer(Command worker, double seconds, const std::atomic<bool>* stop)
    : start_seconds_(seconds), stop_(stop) {
  auto [channel, far_channel] = NewSocketPair(SOCK_SEQPACKET);
  channel_ = std::move(channel);
  const Fd nothing(CheckSystem(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null"));
  // Files that the imports open must not get the numbers that a worker's descriptors will have.
  std::vector<int> fds(kPagesFd, nothing.get());
  fds[kChannelFd - 1] = far_channel.get();
  worker.arguments.emplace_back("fork");
  worker.environment.emplace_back(kPassiveOpenMp);
  process_.emplace(worker, fds);
}

pid_t ForkServer::Start(const std::vector<int>& fds) {
  return Ask(Verb::kStart, 0, fds).value_or(-1);
}

bool ForkServer::HasEnded(pid_t pid) { return Ask(Verb::kHasEnded, pid).value_or(1) != 0; }

int ForkServer::Reap(pid_t pid) { return Ask(Verb::kReap, pid).value_or(SIGKILL); }

std::optional<int32_t> ForkServer::Ask(Verb verb, pid_t pid, const std::vector<int>& fds) {
  const std::lock_guard lock(mutex_);
  if (start_seconds_ > 0) Await(std::exchange(start_seconds_, 0), stop_);
  if (gone_) return std::nullopt;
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
  gone_ = true;
  process_.reset();
  return std::nullopt;
}

}  // namespace assay
