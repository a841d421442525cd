// Answers a worker's ModelRequests, as a kernel worker or as a reference worker.
#ifndef ASSAY_RUNNER_WORKER_MODEL_MODEL_SERVER_H_
#define ASSAY_RUNNER_WORKER_MODEL_MODEL_SERVER_H_

#include <memory>
#include <string>

#include "runner/proto/worker.pb.h"
#include "runner/worker/model/model_host.h"

namespace assay {

class Executor;
class ModelAnswer;

class ModelServer {
 public:
  // Borrows `host`.
  explicit ModelServer(const ModelHost& host);
  ~ModelServer();

  // Takes and gives serialised messages. `loaded` is the worker's first plugin, and `for_kernels`
  // is called before any kernel's code runs. Throws Fault and InputError.
  std::string Answer(const std::string& bytes, const Plugin& loaded,
                     const std::function<void()>& for_kernels);

 private:
  const ModelHost& host_;
  std::unique_ptr<Executor> executor_;
  std::unique_ptr<ModelAnswer> answer_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_MODEL_SERVER_H_
