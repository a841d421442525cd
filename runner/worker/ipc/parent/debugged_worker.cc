#include "runner/worker/ipc/parent/debugged_worker.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <optional>

#include "runner/base/handles.h"
#include "runner/base/text.h"
#include "runner/worker/ipc/parent/code_marks.h"

namespace assay {

proto::Reply CallUnder(const std::vector<std::string>& debugger, const Source& source,
                       const Exchange& exchange, const proto::Request& request) {
  proto::Request load;
  load.set_load(source.plugin);
  const Fd script = NewMemoryFile("assay-requests");
  MemoryFile(script.get())
      .Write(0, std::as_bytes(std::span<const char>(Framed(load) + Framed(request))));

  const auto [channel, far_channel] = NewSocketPair(SOCK_STREAM);
  Command command = {debugger, source.command.environment, source.command.folder};
  command.arguments.insert(command.arguments.end(), source.command.arguments.begin(),
                           source.command.arguments.end());
  command.environment.push_back(fmt::format("{}={}", kWorkerVariable, kDebugged));
  command.interactive = true;
  Process process(command, {STDOUT_FILENO, STDERR_FILENO, far_channel.get(), exchange.inputs(),
                            exchange.outputs(), exchange.pages(), script.get()});

  std::optional<proto::Reply> answer;
  pollfd waiting = {channel.get(), POLLIN, 0};
  for (bool ended = false; !ended;) {
    ended = process.HasEnded();
    for (proto::Reply reply; poll(&waiting, 1, 25) > 0 && Receive(channel.get(), reply);) {
      if (reply.has_catalogue()) answer.reset();
      if (reply.has_run() || reply.has_fault()) answer = reply;
    }
  }
  const int status = process.Kill();
  if (!answer && WIFSIGNALED(status) && WTERMSIG(status) != SIGINT) {
    answer.emplace().mutable_fault()->set_cause(proto::CRASH);
    answer->mutable_fault()->set_message(DescribeSignal(WTERMSIG(status)));
  }
  if (!answer) {
    throw InputError(fmt::format("the test did not run to its end under {}, so it has no verdict",
                                 Printable(debugger[0].substr(debugger[0].rfind('/') + 1))));
  }
  if (answer->has_fault())
    answer->mutable_fault()->set_message(Printable(ResolveMarks(answer->fault().message())));
  return *answer;
}

}  // namespace assay
