#include "runner/worker/model/model_server.h"

#include "runner/worker/accuracy/assess.h"
#include "runner/worker/kernel/runs.h"
#include "runner/worker/model/executor.h"
#include "runner/worker/model/model_answer.h"

namespace assay {
namespace {

void CheckNode(const ModelHost& host, const Plugin& reference,
               const proto::ModelRequest::CheckNode& request, proto::ModelReply& reply) {
  Solution solution(reference.op(request.problem().op().id()), request.problem(), 0);
  const Packing& packing = solution.packing();
  const std::span<const std::byte> packed = host.inputs->View(packing.input_bytes());
  solution.SolveFor(solution.Unpack(packed), request.check_all());
  const std::span<const std::byte> got = host.outputs->View(packing.output_bytes());
  *reply.mutable_accuracy() = Assess(solution, request.compare(), packed, got);
  const proto::OutputAccuracy& output = reply.accuracy().outputs(0);
  const double excused = output.error() > 0 ? output.derived_ratio() / output.error() : 1;
  const NodeSurvey survey = SurveyNode(solution, request.compare().traits(), got.data());
  reply.set_looseness(survey.looseness * std::max(excused, 1.0));
  reply.set_deviations(survey.deviations / std::max(excused, 1.0));
}

}  // namespace

ModelServer::ModelServer(const ModelHost& host) : host_(host) {}

ModelServer::~ModelServer() = default;

std::string ModelServer::Answer(const std::string& bytes, const Plugin& loaded,
                                const std::function<void()>& for_kernels) {
  proto::ModelRequest request;
  request.ParseFromString(bytes);
  proto::ModelReply reply;
  if (request.has_solve()) {
    KeepFreedArrays();
    answer_.reset();
    answer_ = std::make_unique<ModelAnswer>(loaded, request.solve());
    *reply.mutable_digest() = answer_->digest();
  } else if (request.has_check_node()) {
    CheckNode(host_, loaded, request.check_node(), reply);
  } else if (request.has_check_outputs()) {
    answer_->Compare(request.check_outputs(), host_.outputs->View(answer_->bytes()).data(), reply);
  } else {
    for_kernels();
    if (request.has_open()) {
      executor_.reset();
      executor_ =
          std::make_unique<Executor>(host_, request.open(), ThreadPool::Options{kAccuracyThreads});
    } else if (request.has_advance()) {
      if (auto next = executor_->Next()) *reply.mutable_next() = std::move(*next);
    } else if (request.has_step()) {
      *reply.mutable_node() = executor_->Step();
    } else {
      executor_->Store();
      *reply.mutable_facts() = executor_->Describe();
      executor_->Rewind();
    }
  }
  return reply.SerializeAsString();
}

}  // namespace assay
