#include "runner/plan/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "assay/abi.h"
#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/hash.h"
#include "runner/base/machine.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/plan/devices.h"
#include "runner/plan/fitting.h"
#include "runner/plan/model_plan.h"
#include "runner/plan/selection.h"
#include "runner/plan/shard_split.h"
#include "runner/plan/variants.h"
#include "runner/worker/accuracy/row_checksums.h"
#include "runner/worker/accuracy/sampling.h"

namespace assay {
namespace {

class JobMaker {
 public:
  JobMaker(const Options& options, Selection& selection, Plan& plan)
      : options_(options), selection_(selection), plan_(plan) {}

  void AddOp(const OpEntry& op, const std::vector<proto::Case>& cases,
             const std::vector<const KernelEntry*>& kernels) {
    std::vector<const proto::Case*> probes;
    for (const proto::Case& instance : cases) {
      if ((instance.flags() & kAssayProbe) != 0) probes.push_back(&instance);
    }
    for (const proto::Case& instance : cases) {
      first_of_case_ = plan_.jobs.size();

      for (const KernelEntry* kernel : kernels) {
        if ((instance.flags() & kAssayGpuOnly) != 0 && !KindOf(kernel->device).is_gpu) continue;
        if (!kernel->Knows(instance) || !CanAfford(*kernel, instance, options_)) continue;
        const bool timed = (instance.flags() & kAssayTimed) != 0;
        // A check's timed case repeats its examples, with the libraries that accuracy leaves off.
        if (timed && kernel->Is(kAssayIsCheck) && !instance.from_user() && !options_.performance &&
            !options_.NamesWholeIds())
          continue;
        if (!instance.only_batches()) AddTest(op, instance, *kernel, {}, timed);
        for (proto::Variant& variant : VariantsOf(*kernel, instance, probes, options_)) {
          AddTest(op, instance, *kernel, std::move(variant), false);
        }
      }
    }
  }

 private:
  void AddTest(const OpEntry& op, const proto::Case& instance, const KernelEntry& kernel,
               proto::Variant variant, bool timed) {
    // A generated case may be one that is listed too, and a fitted one may be either.
    std::string id = kernel.IdPrefix() + instance.name() + VariantSuffix(variant);
    if (!made_[&kernel].insert(Hash(id)).second) return;
    if (!instance.from_user()) ++plan_.full_counts[&kernel];
    if (!timed && !options_.accuracy) return;
    if (!selection_.Takes(id)) {
      if (timed) plan_.unselected_timed.push_back(std::move(id));
      return;
    }
    const std::string repeated =
        variant.layout() == proto::Variant::BROADCAST ? variant.operand() : "";
    auto job =
        std::find_if(plan_.jobs.begin() + static_cast<ptrdiff_t>(first_of_case_), plan_.jobs.end(),
                     [&](const Job& other) {
                       const auto& made = std::get<KernelCase>(other.content);
                       return made.dtypes == kernel.dtypes && made.repeated_operand == repeated;
                     });
    if (job == plan_.jobs.end()) {
      job = plan_.jobs.insert(job, {KernelCase{&op, repeated, kernel.dtypes}, op.description.id(),
                                    !op.source->built_in, &instance, WorkOf(instance)});
    }
    job->tests.push_back(
        {std::move(id), &kernel, std::move(variant), timed && options_.performance});
  }

  const Options& options_;
  Selection& selection_;
  Plan& plan_;
  size_t first_of_case_ = 0;
  std::map<const KernelEntry*, std::unordered_set<uint64_t>> made_;  // Hashes of ids.
};

void AddFittedCases(const Options& options, const Selection& selection, CaseAsker& asker,
                    LocalDevices& devices, JobMaker& maker, Plan& plan) {
  // A repro command has found its tests by now, unless they are fitted ones.
  if (!options.fit_cases || (options.NamesWholeIds() && selection.UnusedPatterns().empty())) return;
  std::optional<CaseFitter> fitter;
  for (const KernelEntry& kernel : plan.catalogue.kernels()) {
    if (kernel.source->built_in || !selection.MayTake(kernel)) continue;
    if (!fitter) fitter.emplace(options, selection, asker, devices);
    const OpEntry& op = plan.catalogue.ops().at(kernel.op);
    plan.fitted.push_back(fitter->Fit(op, kernel, plan.cases.at(kernel.op)));
    maker.AddOp(op, plan.fitted.back(), {&kernel});
  }
}

void PlanKernels(const Options& options, Selection& selection, LocalDevices& devices, Plan& plan) {
  std::map<std::string, std::vector<const KernelEntry*>> by_op;
  std::vector<const OpEntry*> ops;
  for (const KernelEntry& kernel : plan.catalogue.kernels()) {
    if (!selection.MayTake(kernel)) continue;
    if (!by_op.contains(kernel.op)) ops.push_back(&plan.catalogue.ops().at(kernel.op));
    by_op[kernel.op].push_back(&kernel);
  }
  JobMaker maker(options, selection, plan);
  CaseAsker asker(options);
  plan.cases = ReadCaseBook(plan.catalogue, ops, options, asker, plan.notes,
                            [&](const OpEntry& op, const std::vector<proto::Case>& cases) {
                              maker.AddOp(op, cases, by_op.at(op.description.id()));
                            });
  AddFittedCases(options, selection, asker, devices, maker, plan);
}

double MemoryNeeded(const Job& job, bool check_all) {
  const proto::Problem problem = job.Problem();
  const Packing packing(problem);
  const double share = check_all ? 1 : SampledShare(problem);
  // The inputs as doubles are freed before a kernel runs. An answer is four arrays of doubles.
  double inputs = 0;
  double answers = 0;
  double checksums = 0;
  const int64_t checksum_width = check_all ? 0 : FoldedWidth(problem);
  for (const Packing::Operand& operand : packing.operands()) {
    const auto doubles = 8 * static_cast<double>(operand.elements);
    (operand.declared->output() ? answers : inputs) +=
        operand.declared->output() ? 4 * share * doubles : doubles;
    if (operand.declared->output() && checksum_width > 0)
      checksums = RowChecksums::PeakBytes(operand, checksum_width);
  }
  const auto packed_inputs = static_cast<double>(packing.input_bytes());
  const double running = packed_inputs + 3 * static_cast<double>(packing.output_bytes());
  if (share == 1) return answers + packed_inputs + std::max(inputs, running);
  // Suspect rows or a block take about another sample, and blocks need the doubles again.
  return 2 * answers + checksums + packed_inputs +
         (ChecksInBlocks(problem) ? inputs + running : std::max(inputs, running));
}

void RefuseWhatCannotFit(const std::vector<Job>& jobs) {
  const double usable = UsableMemoryBytes();
  for (const Job& job : jobs) {
    if (!job.instance->from_user() || job.bytes <= usable) continue;
    throw InputError(
        fmt::format("{} needs {} of memory with its reference, and this machine has {} free; try a "
                    "smaller shape",
                    job.tests.front().id, FormatBytes(job.bytes), FormatBytes(usable)));
  }
}

}  // namespace

proto::Problem Job::Problem() const {
  const auto& [entry, repeated_operand, dtypes] = std::get<KernelCase>(content);
  proto::Problem problem;
  *problem.mutable_op() = entry->description;
  *problem.mutable_instance() = *instance;
  problem.mutable_dtypes()->Add(dtypes.begin(), dtypes.end());
  if (!repeated_operand.empty()) {
    problem.mutable_instance()->set_repeated_operand(repeated_operand);
    problem.mutable_instance()->set_name(instance->name() + VariantSuffix(tests.front().variant));
  }
  return problem;
}

double WorkOf(const proto::Case& instance) {
  double work = 2e4 + instance.flops() / 200;
  for (const proto::Tensor& tensor : instance.operands())
    work += static_cast<double>(Elements(tensor));
  return work;
}

Plan::Plan(const Options& options) : catalogue(options) {
  LocalDevices devices(options, catalogue);
  Selection selection(options);
  if (options.models.any()) {
    PlanModels(options, selection, *this);
  } else {
    PlanKernels(options, selection, devices, *this);
  }

  FindDevices(options, devices, *this);
  if (jobs.empty()) {
    notes.insert(notes.begin(), selection.ExplainNothing(catalogue));
    throw NothingSelected(fmt::format("{}", fmt::join(notes, "\n")));
  }
  // A run reports these among its gaps.
  if (options.listing) {
    for (const std::string& pattern : selection.UnusedPatterns())
      notes.push_back(fmt::format("-k {} matches no test", ShellQuote(Printable(pattern))));
  }
  if (!options.listing && !options.models.any()) {
    // A check only estimates its needs, so those must not get it skipped.
    const double most_working = UsableMemoryBytes() / 2;
    for (Job& job : jobs) {
      job.bytes = MemoryNeeded(job, options.check_all);
      const double working = job.tests.front().implementation->check.working_bytes();
      job.bytes = std::max(job.bytes, std::min(job.bytes + working, most_working));
    }
  }
  if (options.shard.count > 0) KeepShard(options, *this);
  RefuseWhatCannotFit(jobs);
}

size_t Plan::CountTests() const {
  size_t count = 0;
  for (const Job& job : jobs) count += job.tests.size();
  return count;
}

std::vector<std::string> Plan::KernelNames() const {
  std::vector<std::string> names;
  for (const auto& [id, op] : catalogue.ops()) names.push_back(id);
  for (const KernelEntry& kernel : catalogue.kernels()) names.push_back(kernel.IdPrefix());
  for (const ModelBackend& backend : backends) names.push_back(backend.IdPrefix());
  return names;
}

}  // namespace assay
