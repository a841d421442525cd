// The first parameter of a CPU kernel.
#ifndef ASSAY_CPU_H_
#define ASSAY_CPU_H_

#include <atomic>
#include <cstdint>
#include <exception>
#include <string>
#include <type_traits>

#include "assay/abi.h"
#include "assay/status.h"

namespace assay {

class Cpu {
 public:
  static constexpr const char* kDevice = "cpu";

  explicit Cpu(const AssayCall& call) : call_(&call) {}

  // How many threads this call may use. A kernel with its own pool should follow it.
  int threads() const { return call_->threads; }

  // Cuts [0, count) into at most threads() chunks and returns when all are done. `body` takes
  // (begin, end), or (begin, end, chunk) with chunk below threads(), or one index at a time.
  // Chunks may run in any order, or one after another, so they must not wait for each other.
  // An exception from a chunk is rethrown here.
  template <class Body>
  void ParallelFor(int64_t count, Body&& body) const {
    Loop<std::remove_reference_t<Body>> loop{body};
    call_->parallel_for(call_->host, count, &decltype(loop)::Run, &loop);
    if (loop.error) std::rethrow_exception(loop.error);
  }

  // Names the algorithm chosen, for the result's `config`.
  void SetConfig(const std::string& config) const {
    call_->config.set(call_->config.host, config.c_str());
  }

  // Called by the plugin's glue with what the kernel returned.
  static Status Finish(Status status) { return status; }

 private:
  template <class Body>
  struct Loop {
    static void Run(void* closure, int64_t begin, int64_t end, int32_t chunk) {
      Loop& loop = *static_cast<Loop*>(closure);
      try {
        if constexpr (std::is_invocable_v<Body&, int64_t, int64_t, int>) {
          loop.body(begin, end, chunk);
        } else if constexpr (std::is_invocable_v<Body&, int64_t, int64_t>) {
          loop.body(begin, end);
        } else {
          for (int64_t i = begin; i < end; ++i) loop.body(i);
        }
      } catch (...) {
        if (!loop.failed.exchange(true)) loop.error = std::current_exception();
      }
      static_cast<void>(chunk);
    }

    Body& body;
    std::atomic<bool> failed{false};
    std::exception_ptr error = nullptr;
  };

  const AssayCall* call_;
};

}  // namespace assay

#endif  // ASSAY_CPU_H_
