// Where the operands of a timed kernel lie.
//
// Which physical pages a buffer gets decides how it collides in the caches, and moves the time of a
// memory-bound kernel by several percent. On the host, both sides of a pair therefore use the same
// pages, and each pair other ones. Elsewhere each side has its own memory, at a random offset.
#ifndef ASSAY_RUNNER_WORKER_TIMING_PLACEMENT_H_
#define ASSAY_RUNNER_WORKER_TIMING_PLACEMENT_H_

#include <memory>
#include <span>
#include <vector>

#include "runner/base/problem.h"
#include "runner/device/device.h"
#include "runner/worker/ipc/exchange.h"

namespace assay {

class Placement {
 public:
  // `pages` must not be mapped again while this lives.
  Placement(Device& device, const Packing& packing, const proto::TimeRequest& request,
            MemoryFile& pages);

  // One for each of the op's operands.
  const std::vector<std::span<std::byte>>& homes() const { return homes_; }
  // All of them together, or nothing if they are not shared.
  std::span<std::byte> shared() const { return shared_; }

 private:
  std::unique_ptr<Block> own_;
  std::span<std::byte> shared_;
  std::vector<std::span<std::byte>> homes_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_TIMING_PLACEMENT_H_
