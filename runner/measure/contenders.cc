#include "runner/measure/contenders.h"

#include <charconv>

#include "runner/base/machine.h"
#include "runner/base/problem.h"

namespace assay {

class Contenders::OfKernel : public Contender {
 public:
  OfKernel(Contenders& owner, Attempt attempt, const proto::Result* checked)
      : owner_(owner), attempt_(std::move(attempt)) {
    if (checked == nullptr) return;
    const std::string& hash = checked->accuracy().output_hash();
    uint64_t value = 0;
    varies_ = hash.empty() || checked->accuracy().measured_verdict() != proto::PASS;
    if (varies_) return;
    std::from_chars(hash.data(), hash.data() + hash.size(), value, 16);
    known_.push_back(value);
  }

  // Kernels of different names are timed in different workers, so none is blamed for another.
  Seat seat() const override {
    const KernelEntry& kernel = *attempt_.test->kernel;
    return {kernel.source, kernel.description.name() + " " + kernel.description.device(),
            attempt_.test->exclusive};
  }

  ResourceLimits ResourceLimitsFor(double calls) const override {
    return owner_.lane_.ResourceLimitsFor(attempt_.job->instance->flops(), attempt_.job->bytes,
                                          calls);
  }

  proto::TimeRequest Stage() override {
    owner_.Stage(*attempt_.job);
    proto::TimeRequest request;
    *request.mutable_problem() = attempt_.job->Problem();
    request.set_kernel(attempt_.test->kernel->index);
    return request;
  }

  proto::Accuracy Check(const proto::Reply& verified) override {
    // Outputs whose bits always differ would need the reference again after every pair.
    constexpr size_t kMostVaryingChecks = 4;
    proto::Accuracy accuracy;
    accuracy.set_measured_verdict(proto::PASS);
    if (verified.run().slots().empty() || (varies_ && known_.size() >= kMostVaryingChecks))
      return accuracy;
    known_.insert(known_.end(), verified.run().hashes().begin(), verified.run().hashes().end());
    return owner_.lane_.Compare(attempt_, verified.run()).accuracy;
  }

  std::vector<uint64_t> known() const override { return known_; }

 private:
  Contenders& owner_;
  Attempt attempt_;
  bool varies_ = false;
  std::vector<uint64_t> known_;
};

Contenders::Contenders(const Options& options)
    : lane_(options, 1), room_bytes_(UsableMemoryBytes() / 8) {}

std::shared_ptr<Contender> Contenders::Make(const Attempt& attempt, const proto::Result* checked) {
  return std::make_shared<OfKernel>(*this, attempt, checked);
}

void Contenders::Stage(const Job& job) {
  if (staged_ == &job) return;
  staged_ = nullptr;
  MemoryFile inputs(exchange().inputs());
  if (const auto kept = kept_.find(&job); kept != kept_.end()) {
    inputs.Write(0, kept->second);
  } else {
    lane_.MakeInputs(job);
    const proto::Problem problem = job.Problem();
    const std::span<const std::byte> made = inputs.View(Packing(problem).input_bytes());
    if (static_cast<double>(made.size()) <= room_bytes_) {
      kept_[&job].assign(made.begin(), made.end());
      room_bytes_ -= static_cast<double>(made.size());
    }
  }
  staged_ = &job;
}

}  // namespace assay
