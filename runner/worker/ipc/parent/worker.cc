#include "runner/worker/ipc/parent/worker.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <cstring>
#include <thread>

#include "runner/base/text.h"

namespace assay {
namespace {

constexpr size_t kKeptOutput = 4000;
constexpr std::chrono::milliseconds kWatchInterval(25);

}  // namespace

Exchange::Exchange()
    : inputs_(CheckSystem(memfd_create("assay-inputs", MFD_CLOEXEC), "memfd_create")),
      outputs_(CheckSystem(memfd_create("assay-outputs", MFD_CLOEXEC), "memfd_create")),
      pages_(CheckSystem(memfd_create("assay-pages", MFD_CLOEXEC), "memfd_create")) {}

void Exchange::Release() const {
  for (const int fd : {inputs(), outputs(), pages()}) CheckSystem(ftruncate(fd, 0), "ftruncate");
}

Worker::Worker(const Source& source, const Exchange& exchange)
    : warm_up_seconds_(source.WarmUpSeconds()) {
  std::array<int, 2> ends = {};
  CheckSystem(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  channel_ = Fd(ends[0]);
  const Fd far_channel(ends[1]);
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
  output_.clear();
  if (!Send(channel_.get(), request)) return Ended();
  auto start = std::chrono::steady_clock::now();
  auto watched = start;
  std::optional<std::chrono::steady_clock::time_point> warming_since;
  std::array<pollfd, 2> waiting = {{{channel_.get(), POLLIN, 0}, {printed_.get(), POLLIN, 0}}};
  std::string bytes;
  proto::Reply reply;
  while (true) {
    if (IsWholeMessage(bytes)) {
      if (!TakeMessage(bytes, reply) || (!reply.has_warming_up() && !bytes.empty()))
        return Stop(proto::CRASH, "wrote to the worker's channel");
      if (!reply.has_warming_up()) break;
      const auto now = std::chrono::steady_clock::now();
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
  reply.mutable_fault()->set_output(Printable(output_));
  return reply;
}

void Worker::DrainOutput() {
  // This reads only once, so that a kernel that prints for ever still times out.
  std::array<char, 65536> chunk;
  const ssize_t got = read(printed_.get(), chunk.data(), chunk.size());
  if (got > 0) output_.append(chunk.data(), got);
  if (output_.size() > kKeptOutput) output_.erase(0, output_.size() - kKeptOutput);
}

proto::Reply Worker::Ended() {
  // The channel closes a moment before the process ends.
  for (int i = 0; i < 2000 && !process_->HasEnded(); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (!process_->HasEnded()) return Stop(proto::CRASH, "closed the worker's channel");
  const int status = process_->Kill();
  DrainOutput();
  if (WIFEXITED(status)) {
    return Stop(proto::CRASH,
                fmt::format("ended the process with exit status {}", WEXITSTATUS(status)));
  }
  const int signal = WTERMSIG(status);
  if (signal == SIGKILL) {
    return Stop(proto::OUT_OF_MEMORY,
                "was killed with SIGKILL, as the system does when memory runs out");
  }
  if (const size_t mark = output_.find(kOverrunMark); mark != std::string::npos) {
    const std::string overrun = Split(output_.substr(mark + kOverrunMark.size()) + "\n", '\n')[0];
    output_.resize(mark);
    return Stop(proto::CRASH, "crashed with SIGSEGV: it " + Printable(overrun));
  }
  const char* name = sigabbrev_np(signal);
  if (name == nullptr) return Stop(proto::CRASH, fmt::format("crashed with signal {}", signal));
  return Stop(proto::CRASH,
              fmt::format("crashed with SIG{} ({})", name, Lower(sigdescr_np(signal))));
}

proto::Reply Worker::Stop(proto::Cause cause, const std::string& message) {
  process_->Kill();
  alive_ = false;
  DrainOutput();
  proto::Reply reply;
  reply.mutable_fault()->set_cause(cause);
  reply.mutable_fault()->set_message(message);
  reply.mutable_fault()->set_output(Printable(output_));
  return reply;
}

}  // namespace assay
