#include "runner/worker/ipc/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "runner/worker/ipc/fork_server.h"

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

// Between fork and exec, where a threaded program may make system calls and nothing else.
[[noreturn]] void BecomeChild(pid_t parent, const char* folder, std::vector<int>& fds,
                              char** arguments, char** environment) {
  setpgid(0, 0);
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

  const int count = static_cast<int>(fds.size());
  for (int& fd : fds) fd = fcntl(fd, F_DUPFD_CLOEXEC, count + 1);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  for (int i = 0; i < count; ++i) dup2(fds[i], i + 1);
  if (*folder != 0 && chdir(folder) != 0) _exit(127);
  execve(arguments[0], arguments, environment);
  constexpr std::string_view kMessage =
      "the worker program cannot be started; rebuild or reinstall assay\n";
  static_cast<void>(write(STDERR_FILENO, kMessage.data(), kMessage.size()) < 0);
  _exit(127);
}

}  // namespace

Process::Process(const Command& command, const std::vector<int>& fds) {
  if (command.server != nullptr) pid_ = command.server->Start(fds);
  if (pid_ > 0) {
    server_ = command.server;
    return;
  }
  const std::vector<std::string> variables = Environment(command.environment);
  std::vector<char*> arguments = Pointers(command.arguments);
  std::vector<char*> environment = Pointers(variables);
  std::vector<int> inherited = fds;
  const pid_t parent = getpid();
  pid_ = CheckSystem(fork(), "cannot start a worker");
  if (pid_ == 0)
    BecomeChild(parent, command.folder.c_str(), inherited, arguments.data(), environment.data());
}

void Process::Pause() const {
  if (pid_ < 0) return;
  kill(pid_, SIGSTOP);
  kill(-pid_, SIGSTOP);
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
  return status_;
}

double Process::ResidentBytes() const {
  double size = 0;
  double resident = 0;
  double shared = 0;
  std::ifstream("/proc/" + std::to_string(pid_) + "/statm") >> size >> resident >> shared;
  return (resident - shared) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

}  // namespace assay
