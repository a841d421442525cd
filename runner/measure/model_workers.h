// The runner's end of a model job's reference worker, and the way to ask any worker about a model.
#ifndef ASSAY_RUNNER_MEASURE_MODEL_WORKERS_H_
#define ASSAY_RUNNER_MEASURE_MODEL_WORKERS_H_

#include <memory>
#include <optional>

#include "runner/measure/lane.h"
#include "runner/proto/model.pb.h"

namespace assay {

// Ends a model test early.
struct ModelFault {
  proto::Fault fault;
};

// Both throw ModelFault.
std::unique_ptr<LoadedWorker> StartModelWorker(Lane& lane, const Source& source,
                                               const Exchange& exchange, bool on_gpu);
proto::ModelReply AskModel(Worker& worker, const proto::ModelRequest& request,
                           const ResourceLimits& limits);

class ModelReference {
 public:
  // Borrows all.
  ModelReference(const Options& options, Lane& lane, const ModelCase& model)
      : options_(options), lane_(lane), model_(model) {}

  const Exchange& exchange() const { return exchange_; }
  // Whether the reference runs the whole graph, which above a limit of work needs --check-all.
  bool whole() const;

  // These throw ModelFault. The first does nothing for the load that it solved last.
  const proto::ReferenceDigest& Solve(size_t load);
  proto::ModelReply Ask(const proto::ModelRequest& request);

 private:
  const Options& options_;
  Lane& lane_;
  const ModelCase& model_;
  Exchange exchange_;
  std::unique_ptr<LoadedWorker> worker_;
  std::optional<size_t> solved_;
  std::optional<ModelFault> unsolvable_;
  proto::ReferenceDigest digest_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_MODEL_WORKERS_H_
