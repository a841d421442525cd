// The reference worker's part of a model test. Each node is checked by itself, on the inputs that
// it received. The model's final outputs are then compared with the whole graph run in doubles
// (reference_run.h), or with the outputs that an ONNX data set has stored.
#ifndef ASSAY_RUNNER_WORKER_MODEL_MODEL_ANSWER_H_
#define ASSAY_RUNNER_WORKER_MODEL_MODEL_ANSWER_H_

#include <vector>

#include "runner/proto/model.pb.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/model/reference_run.h"

namespace assay {

// The right outputs of one model at one shape.
class ModelAnswer {
 public:
  // Throws Fault and InputError.
  ModelAnswer(const Plugin& reference, const proto::ModelRequest::Solve& request);

  // What goldens keep of the inputs and the answer. The caller adds the case's name.
  const proto::ReferenceDigest& digest() const { return digest_; }
  // Compares the outputs in `file`, and returns their accuracy and limits. Unless a data set has
  // stored them, outputs that are not floating are left out, because rounding may rightly change
  // the result of a comparison or an ArgMax.
  proto::ModelReply Check(const proto::ModelRequest::CheckOutputs& request, MemoryFile& file) const;

 private:
  Graph graph_;
  std::vector<size_t> offsets_;
  std::vector<ReferenceOutput> outputs_;  // Empty unless the whole graph was run.
  proto::ReferenceDigest digest_;
};

// Checks one node as a kernel test would, on the inputs that it really got. They and its output are
// in `files`. Throws Fault.
proto::ModelReply CheckNode(const Plugin& reference, const proto::ModelRequest::CheckNode& request,
                            WorkerFiles& files);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_MODEL_ANSWER_H_
