#include "runner/worker/ipc/parent/worker.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <cstring>
#include <thread>

#include "runner/base/handles.h"
#include "runner/base/text.h"
#include "runner/worker/ipc/parent/code_marks.h"

namespace assay {
namespace {

// Progress puts a timeout off to at most this many times its length, as a host may launch for ever.
constexpr double kMostRenewals = 20;
constexpr std::chrono::milliseconds kWatchInterval(25);

}  // namespace

std::string DescribeSignal(int signal) {
  const char* name = sigabbrev_np(signal);
  if (name == nullptr) return fmt::format("crashed with signal {}", signal);
  return fmt::format("crashed with SIG{} ({})", name, Lower(sigdescr_np(signal)));
}

Exchange::Exchange()
    : inputs_(NewMemoryFile("assay-inputs")),
      outputs_(NewMemoryFile("assay-outputs")),
      pages_(NewMemoryFile("assay-pages")) {}

void Exchange::Release() const {
  for (const int fd : {inputs(), outputs(), pages()}) CheckSystem(ftruncate(fd, 0), "ftruncate");
}

Worker::Worker(const Source& source, const Exchange& exchange)
    : warm_up_seconds_(source.WarmUpSeconds()) {
  auto [channel, far_channel] = NewSocketPair(SOCK_STREAM);
  channel_ = std::move(channel);
  std::array<int, 2> ends = {};
  CheckSystem(pipe2(ends.data(), O_CLOEXEC), "pipe");
  printed_ = Fd(ends[0]);
  const Fd far_printed(ends[1]);
  fcntl(printed_.get(), F_SETFL, O_NONBLOCK);

  Command command = source.command;
  command.environment.push_back(std::string(kWorkerVariable) + "=1");
  process_.emplace(command, std::vector{far_printed.get(), far_printed.get(), far_channel.get(),
                                        exchange.inputs(), exchange.outputs(), exchange.pages()});
}

proto::Reply Worker::Call(const proto::Request& request, const ResourceLimits& limits) {
  output_ = {};
  waiting_.clear();
  if (!Send(channel_.get(), request)) return Ended();
  auto start = std::chrono::steady_clock::now();
  auto watched = start;
  const auto last_renewal = start + std::chrono::duration<double>(kMostRenewals * limits.seconds);
  std::optional<std::chrono::steady_clock::time_point> warming_since;
  std::array<pollfd, 2> waiting = {{{channel_.get(), POLLIN, 0}, {printed_.get(), POLLIN, 0}}};
  std::string bytes;
  proto::Reply reply;
  while (true) {
    if (IsWholeMessage(bytes)) {
      const bool parsed = TakeMessage(bytes, reply);
      const bool is_notice = reply.has_warming_up() || reply.progress();
      if (!parsed || (!is_notice && !bytes.empty()))
        return Stop(proto::CRASH, "wrote to the worker's channel");
      if (!is_notice) break;
      const auto now = std::chrono::steady_clock::now();
      if (reply.progress()) {
        if (limits.renewable && !warming_since && now < last_renewal) start = now;
        continue;
      }
      start += now - warming_since.value_or(now);
      warming_since = reply.warming_up() ? std::optional(now) : std::nullopt;
      continue;
    }
    if (limits.stop != nullptr && *limits.stop) throw Interrupted();
    if (poll(waiting.data(), waiting.size(), kWatchInterval.count()) < 0) continue;
    if (waiting[1].revents != 0) DrainOutput();
    if (waiting[1].revents == POLLHUP) waiting[1].fd = -1;
    if (waiting[0].revents != 0) {
      std::array<char, 65536> chunk;
      const ssize_t got = recv(channel_.get(), chunk.data(), chunk.size(), 0);
      if (got <= 0) return Ended();
      bytes.append(chunk.data(), got);
      continue;
    }
    const auto now = std::chrono::steady_clock::now();
    if (now - watched < kWatchInterval) continue;
    watched = now;
    if (process_->HasEnded()) return Ended();
    if (now - warming_since.value_or(now) > std::chrono::duration<double>(warm_up_seconds_)) {
      return Stop(
          proto::TIMEOUT,
          fmt::format("did not finish its warm-up within {:.3g} s; --warmup-timeout sets that",
                      warm_up_seconds_));
    }
    if (!warming_since && now - start > std::chrono::duration<double>(limits.seconds)) {
      return Stop(proto::TIMEOUT, fmt::format("did not finish within {:.3g} s", limits.seconds));
    }
    if (process_->ResidentBytes() > limits.bytes) {
      return Stop(proto::OUT_OF_MEMORY,
                  "used more than " + FormatBytes(limits.bytes) + " of memory");
    }
  }
  if (!reply.has_fault()) return reply;
  if (reply.fault().of_system()) throw LimitError(reply.fault().message());
  // A traceback may have been printed between the last poll and the reply.
  DrainOutput();
  reply.mutable_fault()->set_message(Printable(ResolveMarks(reply.fault().message())));
  reply.mutable_fault()->set_output(Printable(output()));
  return reply;
}

std::string Worker::output() const { return ResolveMarks(output_.Text()); }

void Worker::DrainOutput() {
  // This reads only once, so that a kernel that prints for ever still times out.
  std::array<char, 65536> chunk;
  const ssize_t got = read(printed_.get(), chunk.data(), chunk.size());
  if (got > 0) output_.Append({chunk.data(), static_cast<size_t>(got)});
  if (std::string latest = output_.Take(kWaitingMark); !latest.empty()) {
    waiting_ = std::move(latest);
    while (!output_.Take(kWaitingMark).empty()) {
    }
  }
}

proto::Reply Worker::Ended() {
  // The channel closes a moment before the process ends.
  for (int i = 0; i < 2000 && !process_->HasEnded(); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (!process_->HasEnded()) return Stop(proto::CRASH, "closed the worker's channel");
  const int status = process_->Kill();
  DrainOutput();
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
    return Stop(proto::OUT_OF_MEMORY,
                "was killed with SIGKILL, as the system does when memory runs out");
  }
  const Backtrace backtrace = ResolveBacktrace(output_.Take(kBacktraceMark));
  const std::string overrun = output_.Take(kOverrunMark);
  output_.AppendLines(backtrace.lines);
  std::string message =
      WIFEXITED(status) ? fmt::format("ended the process with exit status {}", WEXITSTATUS(status))
      : overrun.empty() ? DescribeSignal(WTERMSIG(status))
                        : "crashed with SIGSEGV: it " + overrun;
  if (const std::string summary = output_.Summary(); !summary.empty()) {
    message += "; " + summary;
  } else if (!backtrace.place.empty()) {
    message += " at " + backtrace.place;
  }
  return Stop(proto::CRASH, Printable(message));
}

proto::Reply Worker::Stop(proto::Cause cause, const std::string& message) {
  process_->Kill();
  alive_ = false;
  DrainOutput();
  proto::Reply reply;
  reply.mutable_fault()->set_cause(cause);
  const bool held_up = cause == proto::TIMEOUT && !waiting_.empty();
  reply.mutable_fault()->set_message(held_up ? message + "; " + Printable(waiting_) : message);
  reply.mutable_fault()->set_output(Printable(output()));
  return reply;
}

}  // namespace assay
