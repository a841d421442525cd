#include "runner/worker/kernel/thread_pool.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <ctime>
#include <numeric>
#include <optional>

#include "runner/base/machine.h"
#include "runner/base/random.h"

namespace assay {
namespace {

constexpr long kLongestIntervalNs = 1000000;
constexpr timespec kPause = {0, 20000};

int TimerSignal() { return SIGRTMAX - 3; }

// Makes the short chunks of a parallel loop overlap, even on one core, so that a race between them
// shows. While it lives, a timer interrupts the thread that made it, at growing intervals, and puts
// that thread to sleep for a moment.
class Interleaver {
 public:
  Interleaver();
  Interleaver(const Interleaver&) = delete;
  Interleaver& operator=(const Interleaver&) = delete;
  ~Interleaver();

 private:
  static void OnTimer(int signal, siginfo_t* info, void* context);
  void Arm();

  timer_t timer_ = {};
  volatile std::sig_atomic_t active_ = 0;
  long interval_ns_ = 10000;
};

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

template <class Done>
void SpinBriefly(const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (!done() && std::chrono::steady_clock::now() < deadline) {
  }
}

}  // namespace

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    ++generation_;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::Job::RunChunk(int chunk) const {
  const auto start = [&](int64_t index) {
    return index * (count / chunks) + std::min(index, count % chunks);
  };
  body(closure, start(chunk), start(chunk + 1), chunk);
}

void ThreadPool::Run(const Options& options, int64_t count, AssayChunk body, void* closure) {
  if (count <= 0) return;
  const Job job = {static_cast<int>(std::min<int64_t>(options.threads, count)), count, body,
                   closure, options.eager};
  if (job.chunks == 1) return job.RunChunk(0);
  if (options.schedule % 2 == 0 && !busy_.exchange(true)) {
    if (job.eager && open_mp_.parallel != nullptr) {
      RunOnOpenMp(job, options.threads);
    } else {
      RunTogether(job);
    }
    busy_ = false;
    return;
  }
  std::vector<int> order(job.chunks);
  std::iota(order.rbegin(), order.rend(), 0);
  for (int i = 1; i < job.chunks && options.schedule > 1; ++i) {
    std::swap(order[i], order[Random(options.schedule).Below(i, i + 1)]);
  }
  for (const int chunk : order) job.RunChunk(chunk);
}

void ThreadPool::ShareThreadsWithOpenMp() {
  void* library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  const OpenMp found = {
      reinterpret_cast<decltype(OpenMp::parallel)>(dlsym(library, "GOMP_parallel")),
      reinterpret_cast<int (*)()>(dlsym(library, "omp_get_thread_num")),
      reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_threads"))};
  if (found.thread != nullptr && found.threads != nullptr) open_mp_ = found;
}

void ThreadPool::RunOnOpenMp(Job job, int threads) const {
  std::fegetenv(&job.environment);
  auto member = [&] {
    std::fesetenv(&job.environment);
    // The team may be smaller than was asked for.
    for (int chunk = open_mp_.thread(); chunk < job.chunks; chunk += open_mp_.threads())
      job.RunChunk(chunk);
  };
  open_mp_.parallel([](void* data) { (*static_cast<decltype(member)*>(data))(); }, &member, threads,
                    0);
}

void ThreadPool::RunTogether(Job job) {
  while (std::ssize(threads_) + 1 < job.chunks) {
    threads_.emplace_back(&ThreadPool::Work, this, threads_.size() + 1, generation_.load());
  }
  std::fegetenv(&job.environment);

  unfinished_ = job.chunks;
  {
    const std::lock_guard lock(mutex_);
    job_ = job;
    ++generation_;
  }
  changed_.notify_all();
  Join(job, 0);
  const auto done = [&] { return unfinished_ == 0; };
  if (job.eager) SpinBriefly(done);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, done);
}

void ThreadPool::Join(const Job& job, int chunk) {
  {
    std::optional<Interleaver> interleaver;
    if (!job.eager) interleaver.emplace();
    job.RunChunk(chunk);
  }
  if (--unfinished_ > 0 || chunk == 0) return;
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

void ThreadPool::Work(int chunk, uint64_t seen) {
  const auto has_news = [&] { return generation_ != seen; };
  const std::vector<int> cores = AllowedCores();
  std::optional<Pinned> pinned;
  for (Job job;;) {
    if (job.eager) SpinBriefly(has_news);
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, has_news);
      if (stopping_) return;
      seen = generation_;
      job = job_;
    }
    if (chunk >= job.chunks) continue;
    // On a busy machine, two threads that spin for each other would otherwise be put on one core.
    if (job.eager && !pinned && chunk < std::ssize(cores))
      pinned.emplace(std::vector{cores[chunk]});
    // Every chunk rounds as the caller does, whichever thread runs it.
    std::fesetenv(&job.environment);
    Join(job, chunk);
  }
}

}  // namespace assay
