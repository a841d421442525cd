// Gives the values of a model's graph their device memory. Memory is given out node by node during
// the first run, and stays where it is for later runs. Intermediate values share blocks: a block is
// used again once the last reader of its value has run.
#ifndef ASSAY_RUNNER_WORKER_MODEL_VALUE_STORE_H_
#define ASSAY_RUNNER_WORKER_MODEL_VALUE_STORE_H_

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runner/onnx/graph/graph.h"
#include "runner/worker/kernel/buffer.h"

namespace assay {

// A guarded buffer with a block to itself.
struct OwnBuffer {
  OwnBuffer(DeviceResources& resources, const std::string& name, const DType& dtype,
            int64_t elements);

  std::unique_ptr<Block> block;
  Buffer buffer;
};

class ValueStore {
 public:
  // Borrows both.
  ValueStore(DeviceResources& resources, const Graph& graph);

  // Moves on to a node, and loads the inputs and constants that it is the first to read.
  void Reach(size_t position);
  // Gives an output of the current node a buffer, unless the node is a view.
  void PlaceOutput(ValueId output);
  // Gives the output the buffer of `input` instead, for a kernel that works in place. Returns false
  // if `input` is still needed.
  bool PlaceOutputOver(ValueId output, ValueId input);
  // Returns scratch memory that is valid only while the current node runs.
  Buffer& Scratch(size_t bytes);

  // Writes one of the graph's inputs or constants. With `shifted`, its elements are rotated by one,
  // which gives other values of the same kind.
  void Write(ValueId input, bool shifted);

  // The buffer of a value. A view shares that of its source.
  Buffer& Of(ValueId value) const { return *places_[Root(value)].buffer; }
  // Whether the value is written only once, however many runs there are. That holds for inputs and
  // constants, and on a GPU also for the results of built-in steps that depend on no op, such as
  // masks.
  bool Lasts(ValueId value) const { return places_[Root(value)].lasts; }
  // The memory that has been given out, without guards.
  size_t bytes() const { return bytes_; }

 private:
  struct Shared {
    std::unique_ptr<Block> block;
    size_t bytes;
    size_t busy_until;  // The position of the last node that needs what it holds.
  };
  struct Place {
    ValueId root = kAbsent;  // The value that a view shows, or else the value itself.
    bool lasts = false;
    size_t last_read = 0;
    Buffer* buffer = nullptr;
    Shared* shared = nullptr;
  };

  ValueId Root(ValueId value) const { return places_[value].root; }
  void Own(ValueId value);
  // Lease reserves a shared block until the node at `until`, and BufferIn makes a buffer in one.
  Shared& Lease(size_t bytes, size_t until);
  Buffer& BufferIn(Shared& shared, const std::string& name, const DType& dtype, int64_t elements);

  DeviceResources& resources_;
  const Graph& graph_;
  size_t position_ = 0;
  size_t bytes_ = 0;
  std::vector<Place> places_;
  std::deque<Shared> shared_;
  std::deque<OwnBuffer> own_;
  std::deque<Buffer> shared_buffers_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_VALUE_STORE_H_
