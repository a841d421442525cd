#include "runner/worker/kernel/runs.h"

#include <algorithm>
#include <optional>
#include <set>

#include "runner/base/fault.h"
#include "runner/base/hash.h"
#include "runner/worker/kernel/batch_invariance.h"
#include "runner/worker/kernel/invocation.h"

namespace assay {
namespace {

// Repeats stop once the stored outputs take more than this.
constexpr size_t kMostSlotBytes = size_t{128} << 20U;

// Calls the kernel once, with the op's inputs or else with ones for floats and zeros for integers.
// Then calls it on `also`, which are packed inputs, unless that is empty.
void RunOnMadeUpInputs(DeviceResources& resources, const Plugin::Kernel& kernel,
                       const proto::Problem& problem, const OpInputs& op_inputs, bool idle_device,
                       std::span<const std::byte> also = {}) {
  Invocation invocation(
      resources, kernel, problem,
      {.operand = "", .threading = {kAccuracyThreads}, .idle_device = idle_device});
  std::vector<std::byte> inputs(invocation.packing().input_bytes());
  for (const Packing::Operand& operand : invocation.packing().operands()) {
    if (operand.declared->output() || !operand.dtype->floating()) continue;
    Encode(*operand.dtype, std::vector<double>(operand.elements, 1), 0,
           inputs.data() + operand.offset);
  }
  if (op_inputs) op_inputs(problem, 0, inputs);
  invocation.Load(inputs, PoisonOfRun(1));
  invocation.Execute();
  if (also.empty()) return;
  invocation.Load(also, PoisonOfRun(1));
  invocation.Execute();
}

// Integers are never shared, as they may be indices that only one case's attributes make valid.
bool TakesInputsOf(const Packing& packing, const proto::Case& other) {
  for (int i = 0; const Packing::Operand& operand : packing.operands()) {
    const proto::Tensor& theirs = other.operands(i++);
    if (operand.declared->output()) continue;
    if (!operand.dtype->floating() || operand.tensor->present() != theirs.present() ||
        !std::ranges::equal(operand.tensor->dims(), theirs.dims()))
      return false;
  }
  return true;
}

// Runs the kernel on another case first. If it wrongly keeps something from its first call, such as
// a size, the real case then fails.
void RunPreviousCase(DeviceResources& resources, const Plugin::Kernel& kernel,
                     const proto::RunRequest& request, const OpInputs& op_inputs,
                     WorkerFiles& files) {
  proto::Problem problem = request.problem();
  *problem.mutable_instance() = request.variant().previous_case();
  // A cache may be keyed on the inputs' values and lack an attribute.
  std::span<const std::byte> same;
  if (const Packing packing(problem); TakesInputsOf(packing, request.problem().instance()))
    same = files.inputs.View(packing.input_bytes());
  try {
    RunOnMadeUpInputs(resources, kernel, problem, op_inputs, request.idle_device(), same);
  } catch (const Fault& fault) {
    // These inputs are made without the op, so a kernel may have reason to refuse them.
    if (fault.cause() != proto::DECLINED && fault.cause() != proto::KERNEL_ERROR) throw;
  }
}

// Gives `inputs` the indices of another seed, for a kernel that keeps a plan made from those.
void TakeOtherIndices(const proto::RunRequest& request, const OpInputs& op_inputs,
                      std::span<std::byte> inputs) {
  const Packing packing(request.problem());
  std::vector<std::byte> other(inputs.size());
  op_inputs(request.problem(), request.seed() + 1, other);
  for (const Packing::Operand& operand : packing.operands()) {
    if (operand.declared->made() && !operand.declared->constant() && !operand.dtype->floating())
      std::copy_n(other.data() + operand.offset, operand.bytes, inputs.data() + operand.offset);
  }
}

proto::RunFacts LocateFault(DeviceResources& resources, const Plugin::Kernel& kernel,
                            const proto::Problem& problem, WorkerFiles& files) {
  const WarmUpNotice notice;  // It may compile each layer.
  Invocation invocation(resources, kernel, problem,
                        {.operand = "", .threading = {kAccuracyThreads}, .own_warm_up = true});
  invocation.Load(files.inputs.View(invocation.packing().input_bytes()), PoisonOfRun(1));
  proto::RunFacts facts;
  invocation.Locate(facts);
  return facts;
}

}  // namespace

proto::RunFacts RunKernel(DeviceResources& resources, const Plugin::Kernel& kernel,
                          const proto::RunRequest& request, const OpInputs& op_inputs,
                          WorkerFiles& files) {
  const proto::Variant& variant = request.variant();
  if (request.locate()) return LocateFault(resources, kernel, request.problem(), files);
  if (request.only_try()) {
    RunOnMadeUpInputs(resources, kernel, request.problem(), op_inputs, /*idle_device=*/true);
    return {};
  }
  if (variant.has_previous_case()) RunPreviousCase(resources, kernel, request, op_inputs, files);

  proto::RunFacts facts;
  std::optional<Invocation> invocation;
  std::set<uint64_t> seen;
  // Those two variants warm up on other inputs.
  const bool keep_warm_up =
      request.judge_warm_up() && !variant.new_values() && !variant.one_value();
  std::vector<std::byte> warm_up;
  std::string warm_up_record;
  uint32_t runs = request.runs();
  for (uint32_t run = 1; run <= runs; ++run) {
    // The first run has guards on both sides, to show how far a stray write goes. Later runs have
    // buffers that end at a fence, so that a stray read crashes.
    if (run <= 2) {
      const int threads = variant.threads() > 0 ? variant.threads() : kAccuracyThreads;
      invocation.emplace(resources, kernel, request.problem(),
                         Invocation::Options{.layout = variant.layout(),
                                             .operand = variant.operand(),
                                             .at_fence = run == 2,
                                             .threading = {threads},
                                             .idle_device = request.idle_device(),
                                             .keep_warm_up = keep_warm_up && run == 1});
    }
    const Packing& packing = invocation->packing();
    const std::span<const std::byte> packed = files.inputs.View(packing.input_bytes());
    invocation->set_schedule(run - 1);
    try {
      if (variant.new_values() || (variant.one_value() && run == 1)) {
        // An op that makes its own inputs may have a domain that they would leave.
        const bool larger = run == 1 && !request.problem().op().makes_inputs();
        const Random random(Hash(request.problem().instance().name(), request.seed()));
        std::vector<std::byte> other =
            variant.new_values() ? invocation->OtherInputs(packed, larger)
                                 : invocation->WithOneOtherValue(packed, variant.operand(), random);
        if (variant.new_values() && op_inputs) TakeOtherIndices(request, op_inputs, other);
        invocation->Load(other, PoisonOfRun(run));
        invocation->Execute();
      }
      invocation->Load(packed, PoisonOfRun(run));
      // CUDA loads a kernel's code in its first launch, and may wait for every stream to do so. The
      // third run has the first one's schedule, and finds the code loaded.
      if (!invocation->Execute() && run == 1) runs = std::max(runs, 3U);
    } catch (const Fault& fault) {
      if (run == 1 || (fault.cause() != proto::DECLINED && fault.cause() != proto::UNAVAILABLE))
        throw;
      throw Fault(proto::KERNEL_ERROR,
                  std::string("ran once, and then declined the same case: ") + fault.what());
    }
    facts.set_runs(run);
    if (run == 1) {
      warm_up = invocation->TakeWarmUpIfDifferent();
      warm_up_record = invocation->warm_up_record();
      facts.mutable_counters()->insert(invocation->counters().begin(),
                                       invocation->counters().end());
    }
    const bool is_new = runs > 2 && seen.insert(invocation->HashOutputs()).second;
    if (run > 2 && !is_new) continue;
    invocation->Store(files.outputs, facts.slots_size());
    facts.add_slots(run);
    facts.add_records(invocation->record());
    if (run >= 2 && facts.slots_size() * packing.output_bytes() > kMostSlotBytes) break;
  }
  if (!warm_up.empty()) {
    files.outputs.Write(facts.slots_size() * warm_up.size(), warm_up);
    facts.add_slots(kWarmUpRun);
    facts.add_records(warm_up_record);
  }
  *facts.mutable_traits() = invocation->traits();
  facts.set_config(invocation->config());
  if (variant.has_batch()) {
    facts.set_batch_dependence(
        FindBatchDependence(resources, kernel, request.problem(), variant.batch(),
                            files.inputs.View(invocation->packing().input_bytes()), *invocation));
  }
  return facts;
}

}  // namespace assay
