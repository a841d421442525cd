// The device memory of a graph's values. It is given out during the first run, node by node, and
// stays where it is for later runs. A block is used again once its value's last reader has run.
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
  // Gives that node's output a buffer, unless it is a view.
  void PlaceOutput();
  // Gives it the buffer of `input` instead, if no other reader is left.
  bool PlaceOutputOver(ValueId input);
  // For that node alone.
  Buffer& Scratch(size_t bytes);

  // Writes an input again. With `shifted`, each element moves over by one, which gives other values
  // of the same kind.
  void Write(ValueId input, bool shifted);

  // Views share their source's.
  Buffer& Of(ValueId value) const { return *places_[Root(value)].buffer; }
  // Whether it is written only once, whatever the number of runs. Where the device is offloaded,
  // so are the results of built-in steps that depend on no op, such as masks.
  bool Lasts(ValueId value) const { return places_[Root(value)].lasts; }
  // All that has been given out, without guards.
  size_t bytes() const { return bytes_; }

 private:
  struct Shared {
    std::unique_ptr<Block> block;
    size_t bytes;
    size_t busy_until;  // The position of the last node that needs what it holds.
  };
  struct Place {
    ValueId root = kAbsent;  // What a view shows.
    bool lasts = false;
    size_t last_read = 0;
    Buffer* buffer = nullptr;
    Shared* shared = nullptr;
  };

  ValueId Root(ValueId value) const { return places_[value].root; }
  void Own(ValueId value);
  Shared& Lease(size_t bytes, size_t until);
  Buffer& Lodge(Shared& shared, const std::string& name, const DType& dtype, int64_t elements);

  DeviceResources& resources_;
  const Graph& graph_;
  size_t position_ = 0;
  size_t bytes_ = 0;
  std::vector<Place> places_;
  std::deque<Shared> shared_;
  std::deque<OwnBuffer> own_;
  std::deque<Buffer> lodgers_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_VALUE_STORE_H_
