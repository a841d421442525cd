// Holds a model's final outputs against the reference, or against a data set's stored ones. It
// lives in a reference worker.
#ifndef ASSAY_RUNNER_WORKER_MODEL_MODEL_ANSWER_H_
#define ASSAY_RUNNER_WORKER_MODEL_MODEL_ANSWER_H_

#include <vector>

#include "runner/proto/model.pb.h"
#include "runner/worker/model/reference_run.h"

namespace assay {

class ModelAnswer {
 public:
  // Throws Fault and InputError.
  ModelAnswer(const Plugin& reference, const proto::ModelRequest::Solve& request);

  // What goldens keep. It lacks the case's name.
  const proto::ReferenceDigest& digest() const { return digest_; }
  // The size of the outputs file.
  size_t bytes() const { return offsets_.back(); }
  // Sets the reply's accuracy and limits. The reference passes over outputs that are not floating:
  // rounding may rightly change a comparison's result.
  void Compare(const proto::ModelRequest::CheckOutputs& request, const std::byte* outputs,
               proto::ModelReply& reply) const;

 private:
  Graph graph_;
  std::vector<size_t> offsets_;
  std::vector<ReferenceOutput> outputs_;  // Empty unless the whole graph was run.
  proto::ReferenceDigest digest_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_MODEL_ANSWER_H_
