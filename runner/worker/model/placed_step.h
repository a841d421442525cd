// A built-in step with its buffers. On an offloaded device, a step that moves a few long stretches
// is made by copies on the stream, and any other by way of the host.
#ifndef ASSAY_RUNNER_WORKER_MODEL_PLACED_STEP_H_
#define ASSAY_RUNNER_WORKER_MODEL_PLACED_STEP_H_

#include <optional>
#include <vector>

#include "runner/worker/model/value_store.h"

namespace assay {

class PlacedStep {
 public:
  // Borrows all. The store has reached `node`.
  PlacedStep(Device& device, ValueStore& store, const Graph& graph, const Node& node);

  void Launch();
  // Whether later runs can leave it out.
  bool idle() const { return node_.kind == Node::Kind::kView || store_.Lasts(node_.output); }
  bool waits_for_host() const { return device_.has_streams() && !idle() && !copies_; }

 private:
  struct Copy {
    std::span<const std::byte> from;
    size_t to;
  };
  std::optional<std::vector<Copy>> PlanStridedCopy() const;
  std::optional<std::vector<Copy>> PlanConcat() const;
  void RunOnHost();

  Device& device_;
  ValueStore& store_;
  const Graph& graph_;
  const Node& node_;
  std::optional<std::vector<Copy>> copies_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_PLACED_STEP_H_
