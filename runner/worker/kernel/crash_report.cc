#include "runner/worker/kernel/crash_report.h"

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string_view>

#include "assay/internal/code_mark.h"
#include "runner/worker/ipc/protocol.h"
#include "runner/worker/kernel/overrun.h"

namespace assay {
namespace {

void PrintRaw(std::string_view text) {
  static_cast<void>(write(STDERR_FILENO, text.data(), text.size()) < 0);
}

void OnCrash(int signal, siginfo_t* info, void* /*context*/) {
  if (signal == SIGSEGV && info->si_code == SEGV_ACCERR) WatchedRange::Report(info->si_addr);
  std::array<void*, 40> frames = {};
  const int count = backtrace(frames.data(), frames.size());
  // The first two frames are this handler and the system's. The next is the instruction that
  // crashed, and the others are the instructions after calls.
  constexpr int kCrashed = 2;
  PrintRaw(kBacktraceMark);
  for (int i = kCrashed; i < count; ++i)
    PrintRaw(internal::CodeMark(static_cast<char*>(frames[i]) - (i == kCrashed ? 0 : 1)).data());
  PrintRaw("\n");
  raise(signal);
}

}  // namespace

void ReportCrashes() {
  // The first call loads the unwinder, which a handler could not do safely.
  void* frame = nullptr;
  backtrace(&frame, 1);
  // The crash may be an overflow of the stack.
  static std::array<char, 256 << 10> own_stack;
  const stack_t stack = {own_stack.data(), 0, own_stack.size()};
  sigaltstack(&stack, nullptr);

  struct sigaction action = {};
  action.sa_sigaction = &OnCrash;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
    sigaction(signal, &action, nullptr);
}

}  // namespace assay
