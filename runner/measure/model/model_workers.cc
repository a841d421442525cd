#include "runner/measure/model/model_workers.h"

#include "runner/base/machine.h"
#include "runner/plan/model_staging.h"

namespace assay {
namespace {

// About 20 seconds of one core. It admits BERT-base at 1x512.
constexpr double kMostWholeFlops = 1.2e11;

}  // namespace

std::unique_ptr<LoadedWorker> StartModelWorker(WorkerSet& workers, const Source& source,
                                               const Exchange& exchange, bool on_gpu) {
  try {
    return workers.Start(source, exchange, on_gpu);
  } catch (const InputError& error) {
    EndCheck(proto::CRASH, error.what());
  }
}

proto::ModelReply AskModel(Worker& worker, const proto::ModelRequest& request,
                           const ResourceLimits& limits) {
  proto::Request outer;
  outer.set_model(request.SerializeAsString());
  const proto::Reply answer = worker.Call(outer, limits);
  if (answer.has_fault()) throw CheckEnded{answer.fault()};
  return Enclosed<proto::ModelReply>(answer.model());
}

bool ModelReference::whole() const {
  return options_.check_all || model_.instance.flops() <= kMostWholeFlops;
}

const proto::ReferenceDigest& ModelReference::Solve(size_t load) {
  if (solved_ != load) {
    solved_ = load;
    unsolvable_.reset();
    proto::ModelRequest request;
    *request.mutable_solve()->mutable_spec() = SpecOf(model_, load);
    request.mutable_solve()->set_whole(whole());
    // So that --check-all changes no golden.
    request.mutable_solve()->set_digested(model_.instance.flops() <= kMostWholeFlops);
    try {
      digest_ = Ask(request).digest();
    } catch (const CheckEnded& fault) {
      unsolvable_ = fault;
    }
  }
  if (unsolvable_) throw CheckEnded(*unsolvable_);
  return digest_;
}

proto::ModelReply ModelReference::Ask(const proto::ModelRequest& request) {
  if (worker_ == nullptr) worker_ = StartModelWorker(workers_, ReferenceSource(), exchange_, false);
  const double seconds = 60 + model_.weight_bytes / 1e6 + model_.instance.flops() / 1e7;
  try {
    return AskModel(
        *worker_, request,
        {seconds, std::max(UsableMemoryBytes(), 1e9 + 2 * model_.bytes), options_.stop});
  } catch (CheckEnded& ended) {
    proto::Fault& fault = ended.fault;
    if (!worker_->alive()) {
      worker_.reset();
      if (!request.has_solve()) solved_.reset();
    }
    if (fault.cause() == proto::MISMATCH || fault.cause() == proto::TOO_LARGE) throw;
    if (fault.cause() != proto::NONE) fault.set_message("the reference " + fault.message());
    if (fault.cause() != proto::OUT_OF_MEMORY) fault.set_cause(proto::REFERENCE_ERROR);
    throw;
  }
}

}  // namespace assay
