// Makes a crash say which buffer was overrun. When a kernel touches the inaccessible page beside a
// buffer, the crash's handler prints a line such as "read or wrote just past the end of `x`", which
// the parent puts in the test's message.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_OVERRUN_H_
#define ASSAY_RUNNER_WORKER_KERNEL_OVERRUN_H_

#include <cstddef>
#include <span>
#include <string_view>

namespace assay {

// While this lives, a fault near `bytes` is reported as an overrun of `name`. Both are borrowed.
class WatchedRange {
 public:
  WatchedRange(std::string_view name, std::span<const std::byte> bytes);
  WatchedRange(const WatchedRange&) = delete;
  WatchedRange& operator=(const WatchedRange&) = delete;
  ~WatchedRange();

  // Prints the line for the range that is nearest to `address`, if one is near. The handler calls
  // it.
  static void Report(const void* address);

 private:
  std::string_view name_;
  std::span<const std::byte> bytes_;
  WatchedRange* next_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_OVERRUN_H_
