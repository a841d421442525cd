#include <atomic>
#include <csignal>
#include <cstdlib>

#include "runner/cli/commands.h"

namespace {

// A signal handler can reach nothing but globals.
std::atomic<bool> stop = false;
std::atomic<int> stopped_by = 0;

void OnSignal(int signal) {
  stopped_by = signal;
  stop = true;
}

}  // namespace

int main(int argc, char** argv) {
  struct sigaction action = {};
  action.sa_handler = &OnSignal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // A parent that ignores this signal would hide how workers end.
  std::signal(SIGCHLD, SIG_DFL);

  // A wrapper such as tools/run names itself here, for repro commands.
  const char* wrapper = std::getenv("ASSAY_COMMAND");
  const int status =
      assay::RunCommandLine({argv + 1, argv + argc}, wrapper != nullptr ? wrapper : argv[0], stop);
  return stop ? 128 + stopped_by : status;
}
