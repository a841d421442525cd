#include "runner/worker/kernel/interleaver.h"

#include <unistd.h>

#include <cerrno>

namespace assay {
namespace {

constexpr long kLongestIntervalNs = 1000000;
constexpr timespec kPause = {0, 20000};

int TimerSignal() { return SIGRTMAX - 3; }

}  // namespace

Interleaver::Interleaver() {
  struct sigaction action = {};
  action.sa_sigaction = &OnTimer;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = TimerSignal();
  event.sigev_value.sival_ptr = this;
  event._sigev_un._tid = gettid();
  if (sigaction(TimerSignal(), &action, nullptr) != 0 ||
      timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0)
    return;
  active_ = 1;
  Arm();
}

// A signal that is already due arrives as timer_delete returns, while this object still lives.
Interleaver::~Interleaver() {
  if (active_ == 0) return;
  active_ = 0;
  timer_delete(timer_);
}

void Interleaver::Arm() {
  interval_ns_ += interval_ns_ / 2;
  const itimerspec once = {{0, 0}, {0, interval_ns_}};
  if (interval_ns_ < kLongestIntervalNs) timer_settime(timer_, 0, &once, nullptr);
}

void Interleaver::OnTimer(int /*signal*/, siginfo_t* info, void* /*context*/) {
  auto* self = static_cast<Interleaver*>(info->si_value.sival_ptr);
  if (info->si_code != SI_TIMER || self->active_ == 0) return;
  const int saved = errno;
  nanosleep(&kPause, nullptr);
  self->Arm();
  errno = saved;
}

}  // namespace assay
