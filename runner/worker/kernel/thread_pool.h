// The threads behind Cpu::ParallelFor, which a CPU kernel calls to split a loop into chunks. In an
// accuracy test the pool provokes races and varies the order of the chunks. In timing it is only as
// fast and as steady as it can be.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_THREAD_POOL_H_
#define ASSAY_RUNNER_WORKER_KERNEL_THREAD_POOL_H_

#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "assay/abi.h"

namespace assay {

class ThreadPool {
 public:
  struct Options {
    int threads = 1;
    // The AssayCall::schedule of this call. When it is even, chunks run at the same time, which
    // shows races. When it is odd, they run one after another in an order that it picks, which
    // reliably shows a result that depends on their order.
    uint64_t schedule = 0;
    // Set for timing. Idle threads then spin briefly before they sleep, each thread has its own
    // core and leaves the first core to the caller, and nothing interrupts a chunk.
    bool eager = false;
  };

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // If this process has loaded GNU OpenMP, eager loops run on its threads from now on. They spin
  // for milliseconds after a library's call, and a second set would have to fight them for cores.
  void ShareThreadsWithOpenMp();

  // Splits [0, count) into a chunk for each thread, and returns when `body` has run on all of them.
  // A nested call, from inside a chunk, runs on the calling thread alone.
  void Run(const Options& options, int64_t count, AssayChunk body, void* closure);

 private:
  struct Job {
    void RunChunk(int chunk) const;

    int chunks = 0;
    int64_t count = 0;
    AssayChunk body = nullptr;
    void* closure = nullptr;
    bool eager = false;
    std::fenv_t environment = {};
  };

  struct OpenMp {
    void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
    int (*thread)() = nullptr;
    int (*threads)() = nullptr;
  };

  void RunOnOpenMp(Job job, int threads) const;
  void RunTogether(Job job);
  void Join(const Job& job, int chunk);
  void Work(int chunk, uint64_t seen);

  OpenMp open_mp_;
  std::vector<std::thread> threads_;
  // The shared state starts a cache line, so that its layout, and with it the speed of a short
  // loop, is the same in every process.
  alignas(64) std::mutex mutex_;
  std::condition_variable changed_;
  Job job_;
  bool stopping_ = false;
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<bool> busy_ = false;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_THREAD_POOL_H_
