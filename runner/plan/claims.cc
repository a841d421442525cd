#include "runner/plan/claims.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/files/text_file.h"
#include "runner/base/gap.h"
#include "runner/base/glob.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/device/hardware.h"
#include "runner/plan/model_plan.h"
#include "runner/plan/selection.h"
#include "runner/plan/variants.h"

namespace assay {
namespace {

// Whether `pattern` is about the tests whose ids start with `prefix`, which is "op/kernel/dtype/".
bool NamesKernel(const TestPattern& pattern, const std::string& prefix) {
  // A glob such as `*acme*` could match some case of any kernel.
  const bool has_parts = pattern.written().find('/') != std::string::npos;
  return has_parts ? pattern.MayMatchCaseOf(prefix) : pattern.Matches(prefix);
}

class ClaimLister {
 public:
  ClaimLister(const Plan& plan, const Options& options, const Policy& policy)
      : plan_(plan), options_(options), policy_(policy), selection_(options) {
    for (const auto* jobs : {&plan.jobs, &plan.elsewhere}) {
      for (const Job& job : *jobs) {
        for (const Test& test : job.tests) {
          tests_.push_back({&job, &test});
          by_kernel_[test.implementation].push_back(tests_.back());
        }
      }
    }
  }

  std::vector<Claim> List() {
    AddPlugins();
    AddPatterns();
    AddIdleFlags();
    if (options_.NamesWholeIds()) return std::move(claims_);
    Add(proto::Gap::NOTHING_COMPUTED, "no test computed anything, as only empty tensors passed",
        tests_);
    AddKernels();
    AddBatchInvariance();
    AddMissingDevices();
    AddGoldens();
    if (options_.performance) AddSpeedGates();
    return std::move(claims_);
  }

 private:
  void Add(proto::Gap::Kind kind, const std::string& message, std::vector<PlannedTest> tests = {}) {
    claims_.push_back({MakeGap(kind, message), std::move(tests)});
  }

  void AddTimed(const std::string& message, std::vector<PlannedTest> tests) {
    Add(proto::Gap::GATE, message, std::move(tests));
    claims_.back().needs_time = true;
  }

  template <class Predicate>
  std::vector<PlannedTest> Where(Predicate holds) const {
    std::vector<PlannedTest> found;
    for (const PlannedTest& each : tests_) {
      if (holds(*each.test)) found.push_back(each);
    }
    return found;
  }

  std::vector<PlannedTest> TestsOf(const Source& plugin) const {
    if (!options_.models.any())
      return Where([&](const Test& test) { return test.implementation->source == &plugin; });
    std::vector<PlannedTest> found;
    for (const PlannedTest& each : tests_) {
      const ModelCase& model = *std::get<const ModelCase*>(each.job->content);
      if (std::ranges::any_of(OffersFor(plan_.catalogue, model, ModelBackendOf(*each.test).binding),
                              [&](const Offer& offer) { return offer.kernel->source == &plugin; }))
        found.push_back(each);
    }
    return found;
  }

  template <class Predicate>
  bool HasKernel(const Source& plugin, Predicate holds) const {
    return std::ranges::any_of(plan_.catalogue.kernels(), [&](const KernelEntry& kernel) {
      return kernel.source == &plugin && holds(kernel);
    });
  }

  // Whether other kernels are timed against this one.
  bool IsComparand(const KernelEntry& kernel) const {
    const std::string name = Lower(kernel.name);
    return options_.performance &&
           (name == Lower(options_.speed.relative_to) ||
            std::ranges::any_of(policy_.skip_lists().entries(), [&](const Entry& entry) {
              return name == Lower(entry.fields.over());
            }));
  }

  void AddPlugins() {
    std::vector<const Source*> unselected;
    bool any_selected = false;
    for (const Source& plugin : plan_.catalogue.sources()) {
      const bool excluded = !options_.only_source.empty() && plugin.label != options_.only_source;
      // A plugin may hold only ops, for the kernels of another.
      if (plugin.built_in || excluded || !HasKernel(plugin, [](const auto&) { return true; }))
        continue;
      if (std::vector<PlannedTest> tests = TestsOf(plugin); !tests.empty()) {
        any_selected = true;
        if (options_.NamesWholeIds()) continue;
        Add(proto::Gap::PLUGIN, "no test of " + plugin.label + " computed anything",
            std::move(tests));
      } else if (!HasKernel(plugin, [&](const KernelEntry& kernel) {
                   return plan_.without_device.contains(&kernel) || IsComparand(kernel);
                 })) {
        unselected.push_back(&plugin);
      }
    }
    for (const Source* plugin : unselected) AddUnselected(*plugin, any_selected);
  }

  void AddUnselected(const Source& plugin, bool others_selected) {
    const bool for_this_device = HasKernel(plugin, [&](const KernelEntry& kernel) {
      return options_.device.empty() || kernel.device == options_.device;
    });
    const bool simulated = !HasKernel(
        plugin, [](const KernelEntry& kernel) { return !KindOf(kernel.device).is_simulated; });
    const bool named = options_.plugins_from_flags;
    // A project lists its plugins for all devices, and a repro command has them all.
    if (!named && (!for_this_device || simulated)) return;
    if (options_.NamesWholeIds() && (others_selected || !named)) return;
    // One of a project's jobs may test one of its plugins.
    if (!named && others_selected &&
        !(options_.keep.empty() && options_.drop.empty() && options_.dtype.empty()))
      return;
    Add(named && (for_this_device || !others_selected) ? proto::Gap::PLUGIN_UNSELECTED
                                                       : proto::Gap::PLUGIN,
        fmt::format("no test of {} is selected; {}", plugin.label,
                    simulated ? "its kernels are for a simulator, which --device must name"
                              : "select some, or name only the other plugins with --plugin"));
  }

  void AddPatterns() {
    for (const std::string& text : options_.keep) {
      const TestPattern pattern(text);
      std::vector<PlannedTest> tests =
          Where([&](const Test& test) { return pattern.Selects(test.id); });
      const char* fault = tests.empty() ? "matches no test that is selected and can run here"
                                        : "matches no test that computed anything";
      Add(proto::Gap::PATTERN, fmt::format("-k {} {}", ShellQuote(text), fault), std::move(tests));
    }
  }

  void AddIdleFlags() {
    const SpeedOptions& speed = options_.speed;
    const auto gated = [](const KernelEntry& kernel) { return kernel.Is(kAssayGatedByRival); };
    const bool compares = !speed.baselines.empty() || !speed.relative_to.empty() ||
                          !options_.models.uses.empty() ||
                          std::ranges::any_of(plan_.catalogue.kernels(), gated);
    if (speed.threshold_given && !(compares && options_.performance)) {
      Add(proto::Gap::GATE,
          "--threshold gates nothing without --performance and one of --baseline, --relative-to "
          "and --use");
    }
    if (speed.fail_on_counters && speed.baselines.empty())
      Add(proto::Gap::GATE, "--fail-on-counters gates nothing without --baseline");
    if (!options_.python.baseline_interpreter.empty() && speed.baselines.empty())
      Add(proto::Gap::GATE, "--baseline-python runs nothing without --baseline");
    const PolicyOptions& policy = options_.policy;
    if (options_.named_goldens && !policy.update_goldens &&
        !std::filesystem::exists(policy.golden_folders.back())) {
      Add(proto::Gap::GOLDENS, fmt::format("--goldens {} does not exist, so it has no goldens",
                                           policy.golden_folders.back().string()));
    }
  }

  // A kernel that declines everything fails by itself, so these are for the unavailable ones.
  void AddKernels() {
    for (const KernelEntry& kernel : plan_.catalogue.kernels()) {
      const auto planned = by_kernel_.find(&kernel);
      if (kernel.source->built_in || planned == by_kernel_.end()) continue;
      const std::vector<PlannedTest>& tests = planned->second;
      const proto::Environment& environment = plan_.environments[tests[0].test->environment];
      const auto passed = [&](const PlannedTest& each) {
        return policy_.golden_store().UsedToPass(environment, each.test->id, /*users_only=*/true);
      };
      const auto should_run = [&](const PlannedTest& each) {
        return !policy_.Find(each.test->id, environment).skip_reason &&
               !WhyKernelIsSkipped(kernel.traits, environment, options_.cudnn);
      };
      const std::string name = kernel.IdPrefix() + "*";
      if (std::ranges::any_of(tests, passed)) {
        Add(proto::Gap::KERNEL, name + " has goldens for this hardware, and computed nothing",
            tests);
      } else if (std::ranges::any_of(tests, should_run)) {
        Add(proto::Gap::KERNEL, name + " computed nothing", tests);
      }
    }
  }

  void AddBatchInvariance() {
    for (const KernelEntry& kernel : plan_.catalogue.kernels()) {
      const auto planned = by_kernel_.find(&kernel);
      if (planned == by_kernel_.end() || !OwesBatchInvariance(kernel, options_)) continue;
      // A trait is not owed by a run that picks some cases, and a built-in kernel may be missing.
      const bool whole = options_.keep.empty() && options_.drop.empty() && !kernel.source->built_in;
      std::vector<PlannedTest> tests = planned->second;
      std::erase_if(tests, [](const PlannedTest& each) { return !each.test->variant.has_batch(); });
      if (!whole && !(options_.batch_invariant && (tests.empty() || !kernel.source->built_in)))
        continue;
      const char* why = tests.empty() ? "no selected case has rows that its op computes apart"
                                      : "it computed no batch in two sizes";
      Add(proto::Gap::KERNEL,
          fmt::format("{}* is not tested for batch invariance: {}", kernel.IdPrefix(), why),
          std::move(tests));
    }
  }

  void AddMissingDevices() {
    std::map<std::string, std::pair<const Implementation*, int>> by_device;
    for (const KernelEntry& kernel : plan_.catalogue.kernels()) {
      if (kernel.source->built_in || !plan_.without_device.contains(&kernel)) continue;
      ++by_device.try_emplace(kernel.device, &kernel, 0).first->second.second;
    }
    for (const auto& [device, kernels] : by_device) {
      Add(proto::Gap::KERNEL,
          fmt::format("{} on {} did not run, such as {}*: {}; --device chooses the device to test",
                      Count(kernels.second, "kernel"), device, kernels.first->IdPrefix(),
                      plan_.without_device.at(kernels.first)));
      claims_.back().gap.set_count(kernels.second);
    }
  }

  void AddGoldens() {
    if (options_.other_plugins || options_.models.any() || options_.policy.update_goldens) return;
    for (const proto::Environment& environment : plan_.environments) AddLostKernels(environment);
  }

  void AddLostKernels(const proto::Environment& environment) {
    std::set<std::string> loaded;
    for (const KernelEntry& kernel : plan_.catalogue.kernels()) {
      if (kernel.device == environment.device()) loaded.insert(kernel.IdPrefix());
    }
    const auto is_of_a_kernel = [&, models = BuiltInModels()](const std::string& op,
                                                              const std::string& kernel) {
      // The built-in kernels are not loaded beside a plugin, and only a model's backend has a plus.
      return !IsBuiltInBackend(BackendOf(kernel)) && kernel.find('+') == std::string::npos &&
             std::ranges::count(models, op) == 0;
    };
    for (const RecordedKernel& recorded : policy_.golden_store().UsersKernels(environment)) {
      if (!is_of_a_kernel(recorded.op, recorded.kernel)) continue;
      for (const std::string& id : policy_.golden_store().PassedTests(recorded)) {
        const std::vector<std::string> parts = Split(id + "//", '/');
        const std::string prefix = fmt::format("{}/{}/{}/", parts[0], parts[1], parts[2]);
        if (loaded.contains(prefix) || !selection_.TakesKind(environment.device(), parts[2]) ||
            !selection_.Takes(id))
          continue;
        loaded.insert(prefix);
        Add(proto::Gap::GOLDENS,
            fmt::format("{}* has goldens, and no plugin has that kernel; if it is gone, delete "
                        "them from {}, or else leave it out with -x",
                        prefix, Shown(options_.policy.golden_folders.back() / recorded.file)));
      }
    }
  }

  // Whether a gate that has no test in this run is for another kind of run.
  bool IsForAnotherRun(const Entry& entry) const {
    const auto here = [&](const proto::Environment& environment) {
      return HardwareMatches(entry.fields.hardware(), environment);
    };
    if (std::ranges::none_of(plan_.environments, here)) return true;
    bool names_planned = false;
    for (const auto& [kernel, tests] : by_kernel_)
      names_planned |= NamesKernel(entry.pattern, kernel->IdPrefix());
    for (const KernelEntry& kernel : plan_.catalogue.kernels()) {
      const bool by_default = !kernel.source->built_in || options_.plugins.empty();
      if (!by_kernel_.contains(&kernel) && (by_default || !names_planned) &&
          NamesKernel(entry.pattern, kernel.IdPrefix()))
        return true;
    }
    const std::vector<std::string> parts = Split(entry.pattern.written() + "//", '/');
    return !names_planned &&
           (options_.other_plugins || std::ranges::count(BuiltInModels(), parts[0]) > 0 ||
            IsBuiltInBackend(parts[1]));
  }

  void AddSpeedGates() {
    const std::vector<PlannedTest> timed = Where([](const Test& test) { return test.timed; });
    AddTimed("--performance timed no test", timed);
    if (const std::string& other = options_.speed.relative_to; !other.empty()) {
      AddTimed("no test was timed against --relative-to " + other, Where([&](const Test& test) {
                 return test.timed && test.implementation->name != other;
               }));
    }
    const SkipLists& lists = policy_.skip_lists();
    if (std::ranges::none_of(lists.entries(), &Entry::gates_speed)) return;
    std::map<const Entry*, std::vector<PlannedTest>> gated;
    for (const PlannedTest& each : timed) {
      for (const Entry* entry :
           lists.Applying(each.test->id, plan_.environments[each.test->environment])) {
        // A kernel is not held to a speedup over itself.
        if (Lower(entry->fields.over()) != Lower(each.test->implementation->name))
          gated[entry].push_back(each);
      }
    }
    std::set<const Entry*> unselected;
    for (const std::string& id : plan_.unselected_timed) {
      for (const Entry* entry : lists.Matching(id)) unselected.insert(entry);
    }
    for (const Entry& entry : lists.entries()) {
      // A threshold that has expired leaves a stricter one, and another gate leaves none.
      const bool expired = entry.ExpiredOn(lists.today());
      if (!entry.gates_speed() || entry.layer == 0 || (expired && entry.kind == Entry::kThreshold))
        continue;
      if (!gated.contains(&entry) && (unselected.contains(&entry) || IsForAnotherRun(entry)))
        continue;
      AddTimed(fmt::format("{}, for {}, {}", entry.Name(), entry.fields.test(),
                           expired ? "has expired" : "applies to no test that was timed"),
               gated[&entry]);
    }
  }

  const Plan& plan_;
  const Options& options_;
  const Policy& policy_;
  Selection selection_;
  std::vector<PlannedTest> tests_;  // Of all shards, this one's first.
  std::map<const Implementation*, std::vector<PlannedTest>> by_kernel_;
  std::vector<Claim> claims_;
};

}  // namespace

std::vector<Claim> ListClaims(const Plan& plan, const Options& options, const Policy& policy) {
  return ClaimLister(plan, options, policy).List();
}

}  // namespace assay
