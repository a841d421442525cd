// The runner's end of a model job's reference worker, and the way to ask any worker about a model.
#ifndef ASSAY_RUNNER_MEASURE_MODEL_MODEL_WORKERS_H_
#define ASSAY_RUNNER_MEASURE_MODEL_MODEL_WORKERS_H_

#include <memory>
#include <optional>

#include "runner/measure/worker_set.h"
#include "runner/proto/model.pb.h"

namespace assay {

// Both throw CheckEnded.
std::unique_ptr<LoadedWorker> StartModelWorker(WorkerSet& workers, const Source& source,
                                               const Exchange& exchange, bool on_gpu);
proto::ModelReply AskModel(Worker& worker, const proto::ModelRequest& request,
                           const ResourceLimits& limits);

class ModelReference {
 public:
  // Borrows all.
  ModelReference(const Options& options, WorkerSet& workers, const ModelCase& model)
      : options_(options), workers_(workers), model_(model) {}

  const Exchange& exchange() const { return exchange_; }
  // Whether the reference runs the whole graph, which above a limit of work needs --check-all.
  bool whole() const;

  // These throw CheckEnded. The first does nothing for the load that it solved last.
  const proto::ReferenceDigest& Solve(size_t load);
  proto::ModelReply Ask(const proto::ModelRequest& request);

 private:
  const Options& options_;
  WorkerSet& workers_;
  const ModelCase& model_;
  Exchange exchange_;
  std::unique_ptr<LoadedWorker> worker_;
  std::optional<size_t> solved_;
  std::optional<CheckEnded> unsolvable_;
  proto::ReferenceDigest digest_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_MODEL_MODEL_WORKERS_H_
