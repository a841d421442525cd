#include "runner/measure/kernel_subject.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "runner/base/dtype.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/measure/blame.h"
#include "runner/plan/repro.h"

namespace assay {
namespace {

// Outputs whose bits always differ would need the reference again after every pair of workers, so
// only this many are checked.
constexpr size_t kMostVaryingChecks = 4;

// Sets both percentages of `timing`, where the device states that peak.
void RecordPeaks(const proto::Environment& device, const std::string& dtype,
                 const proto::Traits& traits, proto::Timing& timing) {
  const auto percent = [&](double amount, double peak) {
    return 100 * amount / (timing.median_ns() / 1e9) / peak;
  };
  if (device.peak_bytes_per_second() > 0)
    timing.set_percent_of_peak(percent(timing.bytes(), device.peak_bytes_per_second()));

  // TF32 has the significand of f16.
  const bool tf32 = dtype == "f32" && traits.input_bits() <= GetDType("f16").precision;
  const auto& peaks = device.peak_flops_per_second();
  const auto peak = peaks.find(tf32 ? "tf32" : dtype.substr(0, dtype.find('+')));
  if (peak != peaks.end() && timing.flops() > 0)
    timing.set_percent_of_peak_flops(percent(timing.flops(), peak->second));
}

class KernelSubject : public TestSubject {
 public:
  KernelSubject(const RunContext& run, Attempt attempt) : run_(run), attempt_(std::move(attempt)) {}

  // Kernels of different names are timed in different workers, so none is blamed for another.
  WorkerKey key() const override {
    return {kernel().source, kernel().name + " " + kernel().device, environment().exclusive()};
  }

  std::optional<Accusation> Check(JobWorkers& workers, proto::Result& result) override {
    Blame blame = CheckAndBlame(workers.set, attempt_);
    const std::string& hash = blame.check.accuracy.output_hash();
    varies_ = hash.empty() || blame.check.cause() != proto::NONE;
    if (!varies_)
      std::from_chars(hash.data(), hash.data() + hash.size(), known_.emplace_back(), 16);
    // A kernel that has found the mismatch itself has no outputs to go by.
    const bool wrong = blame.check.cause() == proto::MISMATCH && blame.check.run.runs() > 0;
    RecordCheck(std::move(blame.check), result);
    if (wrong && kernel().check.locates() && !run_.options.no_diagnosis &&
        run_.options.debugger.empty())
      RecordLayer(workers.set.Locate(attempt_), result);
    if (blame.after != nullptr)
      result.set_repro(
          ReproCommand(run_.options, {Repro::kAccuracy, {blame.after, attempt_.test}}));
    if (blame.culprit == nullptr) return {};
    return Accusation{blame.culprit, blame.damage};
  }

  Plain plain() const override {
    if (kernel().check.rival().empty()) return {KindOf(kernel().device).plain_kernel};
    return {kernel().check.rival(), kernel().Is(kAssayGatedByRival)};
  }

  Alternative DoneBy(const std::string& name) const override {
    const auto& all = run_.plan.catalogue.kernels();
    const auto other = std::ranges::find_if(all, [&](const KernelEntry& each) {
      return each.op == kernel().op && each.dtypes == kernel().dtypes &&
             each.device == kernel().device && Lower(each.name) == Lower(name);
    });
    if (other == all.end()) {
      const auto of_torch = [](const KernelEntry& each) { return each.source->label == "torch"; };
      if (Lower(name) == "torch" && std::ranges::none_of(all, of_torch))
        return {nullptr, "that backend did not load; --relative-to torch says why"};
      return {nullptr, fmt::format("no loaded kernel of that name has {} in {} on {}", kernel().op,
                                   kernel().dtype, kernel().device)};
    }
    const auto test = std::make_shared<Test>(*attempt_.test);
    test->id = other->IdPrefix() + attempt_.job->instance->name();
    test->implementation = &*other;
    const Listing listing = run_.policy.Find(test->id, environment());
    if (listing.skip_reason) return {nullptr, "it is skipped: " + *listing.skip_reason};
    if (const auto why = WhyKernelIsSkipped(other->traits, environment(), /*library_on=*/true))
      return {nullptr, "it " + why->message()};
    const auto subject =
        std::make_shared<KernelSubject>(run_, Attempt{attempt_.job, test.get(), listing.tolerance});
    subject->unplanned_test_ = test;
    return {subject};
  }

  std::shared_ptr<TestSubject> DoneBy(const TestSubject& old) const override {
    const auto subject = std::make_shared<KernelSubject>(static_cast<const KernelSubject&>(old));
    subject->attempt_.job = attempt_.job;
    subject->attempt_.tolerance = attempt_.tolerance;
    return subject;
  }

  void AddDetails(const proto::RunFacts& run, proto::Result& result) const override {
    proto::Timing& timing = *result.mutable_timing();
    const proto::Problem problem = attempt_.job->Problem();
    const Packing packing(problem);
    for (const Packing::Operand& operand : packing.operands())
      timing.set_bytes(timing.bytes() + static_cast<double>(operand.bytes));
    RecordPeaks(environment(), kernel().dtype, run.traits(), timing);
  }

  // An op that does arithmetic on every element reads all its inputs. Any op writes its outputs,
  // unless they are mostly there already.
  double LeastBytes(const proto::RunFacts& run, const proto::Result& result) const override {
    const proto::Timing& timing = result.timing();
    const proto::Problem problem = attempt_.job->Problem();
    // Indices and windows choose what is read, and a saved result need not be read at all.
    const bool reads_all = !problem.instance().extended() &&
                           std::ranges::none_of(problem.op().operands(), &proto::Operand::made);
    if (reads_all && 2 * timing.flops() >= result.elements()) return timing.bytes();
    if (!run.traits().in_place().empty()) return 0;
    return std::min(static_cast<double>(Packing(problem).output_bytes()), timing.bytes());
  }

 private:
  const KernelEntry& kernel() const { return KernelOf(*attempt_.test); }
  const proto::Environment& environment() const {
    return run_.plan.environments[attempt_.test->environment];
  }

  void RecordLayer(const proto::RunFacts& found, proto::Result& result) const {
    if (!found.layer_message().empty()) result.add_notes(found.layer_message());
    if (found.layer().empty()) return;
    result.set_wrong_layer(found.layer());
    result.set_layer_repro(
        ReproCommand(run_.options,
                     {.mode = Repro::kAccuracy, .tests = {attempt_.test}, .layer = found.layer()}));
    if (!result.layer_repro().empty())
      result.add_notes("to check that layer alone: " + result.layer_repro());
  }

  ResourceLimits LimitsFor(const TimingContext& context, double calls) const override {
    return context.references.LimitsFor(attempt_.job->instance->flops(), attempt_.job->bytes,
                                        calls);
  }

  void Stage(TimingContext& context, proto::TimeRequest& request) override {
    context.StageInputs(*attempt_.job);
    *request.mutable_problem() = attempt_.job->Problem();
    request.set_kernel(kernel().index);
  }

  std::vector<uint64_t> known_hashes() const override { return known_; }

  proto::Accuracy CheckTimed(TimingContext& context, const proto::Reply& reply) override {
    if (reply.run().slots().empty() || (varies_ && known_.size() >= kMostVaryingChecks)) return {};
    known_.insert(known_.end(), reply.run().hashes().begin(), reply.run().hashes().end());
    return context.references.Compare(attempt_, reply.run()).accuracy;
  }

  RunContext run_;
  Attempt attempt_;
  std::shared_ptr<const Test> unplanned_test_;  // Of a kernel that is only timed beside another.
  bool varies_ = false;
  std::vector<uint64_t> known_;
};

}  // namespace

std::shared_ptr<TestSubject> MakeKernelSubject(const RunContext& run, const Attempt& attempt) {
  return std::make_shared<KernelSubject>(run, attempt);
}

}  // namespace assay
