#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "runner/cli/commands.h"

namespace {

// A signal handler can reach nothing but globals.
assay::Signals signals;
std::atomic<int> stopped_by = 0;
std::atomic<bool> reader_left = false;

void OnStop(int signal) {
  if (!signals.watched) _exit(128 + signal);
  stopped_by = signal;
  signals.stop = true;
}

// The write then fails, and the run goes on to save its results.
void OnFailedWrite(int signal) {
  if (signal == SIGPIPE) reader_left = true;
}

void Handle(std::initializer_list<int> numbers, void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const int signal : numbers) sigaction(signal, &action, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  Handle({SIGINT, SIGTERM}, &OnStop);
  Handle({SIGPIPE, SIGXFSZ}, &OnFailedWrite);
  // A parent that ignores this signal would hide how workers end.
  std::signal(SIGCHLD, SIG_DFL);

  // A wrapper such as tools/run names itself here, for repro commands.
  const char* wrapper = std::getenv("ASSAY_COMMAND");
  const int status = assay::RunCommandLine({argv + 1, argv + argc},
                                           wrapper != nullptr ? wrapper : argv[0], signals);
  if (signals.stop) return 128 + stopped_by;
  if (reader_left) return 128 + SIGPIPE;
  if (std::cout) return status;
  std::cerr << "assay: cannot write to standard output\n";
  return 2;
}
