#include "runner/measure/shell_run.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <future>

#include "runner/base/handles.h"
#include "runner/worker/ipc/parent/worker.h"

namespace assay {
namespace {

using Clock = std::chrono::steady_clock;

std::string EndOf(const Fd& file) {
  constexpr off_t kMostBytes = off_t{4} << 20;
  const off_t size = CheckSystem(lseek(file.get(), 0, SEEK_END), "lseek");
  std::string text(std::min(size, kMostBytes), 0);
  text.resize(
      CheckSystem(pread(file.get(), text.data(), text.size(), size - std::ssize(text)), "pread"));
  return text;
}

}  // namespace

ShellRun RunInShell(const std::string& command, double timeout_seconds,
                    const std::atomic<bool>* stop) {
  // Not a pipe, whose reader would have to run beside the command.
  const Fd printed = NewMemoryFile("assay-output");
  fcntl(printed.get(), F_SETFL, O_APPEND);
  const Clock::time_point start = Clock::now();
  Process process({{"/bin/bash", "-o", "pipefail", "-c", command}, {}},
                  {printed.get(), printed.get()});
  std::future<Clock::time_point> ended = std::async(std::launch::async, [pid = process.pid()] {
    siginfo_t info = {};
    while (waitid(P_PID, pid, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
    }
    return Clock::now();
  });
  bool late = false;
  while (ended.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    late = timeout_seconds > 0 &&
           Clock::now() - start > std::chrono::duration<double>(timeout_seconds);
    if (late || (stop != nullptr && *stop)) kill(process.pid(), SIGKILL);
  }
  ShellRun run;
  run.wall_ns = std::chrono::duration<double, std::nano>(ended.get() - start).count();
  const int status = process.Kill();
  if (stop != nullptr && *stop) throw Interrupted();
  run.output = EndOf(printed);
  if (WIFEXITED(status)) run.exit_status = WEXITSTATUS(status);
  const auto ended_by = [&](int signal) {
    return WIFEXITED(status) && WEXITSTATUS(status) == 128 + signal;
  };
  // In `bench | head -1`, that is how `bench` is meant to end.
  if (status == 0 || ended_by(SIGPIPE)) return run;
  if (ended_by(SIGXFSZ) || (WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ))
    throw LimitError("a command reached the limit on the size of files; raise it with `ulimit -f`");
  run.cause = late ? proto::TIMEOUT : proto::CRASH;
  if (late) {
    run.failure = fmt::format("did not finish within {:g} s", timeout_seconds);
  } else if (WIFEXITED(status)) {
    run.failure = fmt::format("exited with status {}", WEXITSTATUS(status));
  } else {
    run.failure = fmt::format("was ended by signal {}", WTERMSIG(status));
  }
  return run;
}

}  // namespace assay
