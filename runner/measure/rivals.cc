#include "runner/measure/rivals.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/device/hardware.h"
#include "runner/measure/model_contender.h"
#include "runner/measure/record.h"
#include "runner/policy/golden/golden_compare.h"

namespace assay {

void CheckRelativeTo(const Plan& plan, const Options& options) {
  const std::string& name = options.speed.relative_to;
  std::set<std::string> names;
  for (const KernelEntry& kernel : plan.catalogue.kernels())
    names.insert(kernel.description.name());
  if (name.empty() || names.contains(name)) return;
  if (options.models.any()) {
    for (const KernelEntry& kernel : plan.catalogue.kernels())
      names.insert(BackendOf(kernel.description.name()));
    if (std::ranges::all_of(Split(name, '+'),
                            [&](const std::string& part) { return names.contains(part); }))
      return;
  }
  const std::string hint = DidYouMean(name, {names.begin(), names.end()});
  throw InputError(fmt::format("--relative-to: no loaded kernel is named `{}`{}", Printable(name),
                               hint.empty() ? "; `assay list --ops` shows them" : hint));
}

void RivalChooser::Choose(TestDuels& timed) {
  const SpeedOptions& speed = run_.options.speed;
  const Test& test = *timed.test;
  const Listing listing = run_.policy.Find(test.id, run_.plan.environments[test.environment]);
  const std::string& own = test.kernel->description.name();
  // A model with --use is held against itself without it.
  const bool uses = test.backend != nullptr && !test.backend->binding.uses.empty();
  const std::string plain = uses ? test.backend->binding.BackendName()
                                 : PlainKernelName(test.kernel->description.device());
  timed.most_ms = listing.most_ms;

  AddBaseline(timed, listing);
  const bool paired = !timed.rivals.empty();
  if (!speed.relative_to.empty() && speed.relative_to != own) {
    Rival& rival = AddKernel(timed, speed.relative_to);
    rival.asked = true;
    if (speed.min_speedup > 0)
      rival.min_speedups.push_back({speed.min_speedup, "--min-speedup", ""});
    if (speed.threshold_given && baseline_ == nullptr)
      rival.threshold_percent = ThresholdOf(listing, run_.options);
  }
  for (const Listing::Gate& gate : listing.min_speedups) {
    const std::string& over =
        !gate.over.empty() ? gate.over : (speed.relative_to.empty() ? plain : speed.relative_to);
    if (Lower(over) == Lower(own)) continue;
    Rival& rival = AddKernel(timed, over);
    rival.asked = true;
    rival.min_speedups.push_back(gate);
  }
  if (!paired && own != plain) {
    Rival& rival = AddKernel(timed, plain);
    rival.plain = true;
    if (uses && baseline_ == nullptr && speed.relative_to.empty()) {
      rival.asked = true;
      rival.threshold_percent = ThresholdOf(listing, run_.options);
    }
  }
  if (timed.rivals.empty()) timed.rivals.push_back({Rival::kNobody, ""});

  const std::shared_ptr<Contender> mine =
      test.backend != nullptr
          ? MakeModelContender(run_, *timed.job, test, *test.backend)
          : contenders_.Make({timed.job, &test, listing.tolerance}, timed.result);
  for (Rival& rival : timed.rivals) {
    rival.duel.role = rival.kind == Rival::kBaseline ? "baseline" : "";
    rival.duel.mine.contender = mine;
    rival.needs_figures = baseline_ != nullptr && baseline_->stored();
  }
  timed.rivals.front().duel.wants_control = !paired;
}

void RivalChooser::AddBaseline(TestDuels& timed, const Listing& listing) {
  const Baseline::Twin* twin = baseline_ == nullptr ? nullptr : baseline_->TwinOf(*timed.test);
  if (twin == nullptr) return;
  proto::Result& old = baseline_->ledger().at(twin->test);
  if (!PassedReference(old.accuracy())) {
    const bool skipped = old.accuracy().measured_verdict() == proto::SKIP;
    return timed.result->add_notes(fmt::format("not compared with {}, which {} this test",
                                               baseline_->label(), skipped ? "skips" : "fails"));
  }
  Rival& rival = timed.rivals.emplace_back(Rival{Rival::kBaseline, baseline_->label()});
  rival.asked = true;
  rival.threshold_percent = ThresholdOf(listing, run_.options);
  if (!SameWork(*twin->job, *timed.job)) {
    rival.absent = "it defines the op or the case differently";
    return;
  }
  timed.old_result = &old;
  // The inputs and the reference are this run's.
  const Job* job = timed.job;
  rival.duel.other.contender =
      job->model != nullptr ? MakeModelContender(run_, *job, *timed.test, *twin->test->backend)
                            : contenders_.Make({job, twin->test, listing.tolerance}, &old);
}

void RivalChooser::AddBackend(const TestDuels& timed, Rival& rival) {
  ModelBackend backend = *timed.test->backend;
  backend.binding.backends = Split(rival.name, '+');
  backend.binding.uses.clear();
  const std::vector<Offer> offers =
      OffersFor(*backend.catalogue, *timed.job->model, backend.binding);
  if (!offers.empty() && std::ranges::all_of(offers, &Offer::fallback)) {
    rival.absent = "it has no kernel for this model on " + backend.binding.device;
  } else {
    rival.duel.other.contender = MakeModelContender(run_, *timed.job, *timed.test, backend);
  }
}

Rival& RivalChooser::AddKernel(TestDuels& timed, const std::string& name) {
  const auto known = std::ranges::find_if(timed.rivals, [&](const Rival& rival) {
    return rival.kind == Rival::kKernel && Lower(rival.name) == Lower(name);
  });
  if (known != timed.rivals.end()) return *known;
  Rival& rival = timed.rivals.emplace_back(Rival{Rival::kKernel, name});
  if (timed.job->model != nullptr) {
    AddBackend(timed, rival);
    return rival;
  }
  const KernelEntry* kernel = run_.plan.KernelLike(*timed.test, name);
  if (kernel == nullptr) {
    rival.absent = fmt::format("no loaded kernel of that name has {} in {} on {}",
                               timed.result->op(), timed.result->dtype(), timed.result->device());
    const auto of_torch = [](const KernelEntry& other) { return other.source->label == "torch"; };
    if (Lower(name) == "torch" && std::ranges::none_of(run_.plan.catalogue.kernels(), of_torch))
      rival.absent = "that backend did not load; --relative-to torch says why";
    return rival;
  }
  Test& test = stand_ins_.emplace_back(*timed.test);
  test.id = kernel->IdPrefix() + timed.job->instance->name();
  test.kernel = kernel;
  const proto::Environment& environment = run_.plan.environments[test.environment];
  const Listing listing = run_.policy.Find(test.id, environment);
  const std::string& hardware = kernel->description.traits().hardware();
  if (listing.skip_reason) {
    rival.absent = "it is skipped: " + *listing.skip_reason;
  } else if (!HardwareMatches(hardware, environment)) {
    rival.absent = "it needs " + hardware;
  } else {
    rival.duel.other.contender = contenders_.Make({timed.job, &test, listing.tolerance}, nullptr);
  }
  return rival;
}

}  // namespace assay
