// What a front asks of a run.
#ifndef ASSAY_RUNNER_PLAN_OPTIONS_H_
#define ASSAY_RUNNER_PLAN_OPTIONS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runner/base/glob.h"
#include "runner/policy/policy.h"
#include "runner/proto/catalogue.pb.h"
#include "runner/worker/ipc/parent/worker.h"

namespace assay {

// The newest set of built-in cases. Raise it in a release that adds cases, and mark them Since.
inline constexpr int kLatestCaseSet = 2;

// A case from --shape or a suite.
struct UserCase {
  std::string op;    // Empty for every selected op that takes it.
  std::string text;  // As ParseCase reads it. Empty when `inputs` gives every shape.
  std::vector<proto::Tensor> inputs;
  std::string origin;       // Starts an error message about it.
  bool op_required = true;  // If not, it is left out when no plugin defines its op.
};

// The part of a run that this process makes.
struct ShardChoice {
  uint32_t index = 0;
  uint32_t count = 0;  // Zero without --shard.
  bool ranks = false;  // A launcher gave the same command to several processes.
  // This process's place among those that the launcher started on this machine, if it has company.
  std::optional<uint32_t> local_rank;
  std::string origin;  // The variables that --shard auto read.
};

// Whole models, which run in place of the kernels' own tests.
struct ModelOptions {
  bool any() const { return !names.empty() || !onnx_tests.empty(); }

  std::vector<std::string> names;  // Built-in ones, `all`, or files.
  std::vector<std::string> onnx_tests;
  std::vector<std::string> backends;        // Each may be several, joined by `+`.
  std::map<std::string, std::string> uses;  // A kernel's name for each op.
  std::vector<std::string> shapes;
  bool full_suite = false;
};

struct PythonOptions {
  // The same for the old side of the speed gate.
  PythonOptions ForBaseline() const {
    PythonOptions old = *this;
    if (!baseline_interpreter.empty()) old.interpreter = baseline_interpreter;
    return old;
  }

  std::string interpreter;           // Empty for the default one.
  std::string baseline_interpreter;  // Empty for `interpreter`.
  double warm_up_seconds = 0;        // Zero lets the runner choose.
};

// What times are held against.
struct SpeedOptions {
  std::vector<std::string> baselines;  // Plugins, or one build folder or result file.
  double threshold_percent = 5;
  bool threshold_given = false;
  std::string relative_to;
  double min_speedup = 0;     // Over `relative_to`. Zero asks for none.
  double budget_seconds = 0;  // Zero lets the runner choose.
  bool fail_on_counters = false;
};

struct Options {
  // Whether each -k is a whole id, as in a repro command. Such a run owes only those tests.
  bool NamesWholeIds() const { return !keep.empty() && std::ranges::none_of(keep, HasWildcard); }

  bool accuracy = false;
  bool performance = false;
  bool listing = false;  // Nothing will run, so a named device need not be there.

  std::vector<std::string> keep;
  std::vector<std::string> drop;
  std::vector<Source> plugins;
  bool plugins_from_flags = false;  // And not from the project file.
  // Whether the project has kernels that this run does not load.
  bool other_plugins = false;
  std::string backend_folder;  // Of the built-in kernels, if not this installation's.
  PythonOptions python;
  std::string only_source;  // If set, the label of the one plugin whose kernels may be selected.
  std::string device;
  bool every_device = false;                 // For a listing: take them all, and look for none.
  std::vector<proto::Environment> imagined;  // For a listing: in place of this machine's devices.
  std::string dtype;
  std::vector<UserCase> user_cases;
  bool standard_cases = false;  // Whether they run even when there are `user_cases`.
  int case_set = kLatestCaseSet;
  bool huge = false;
  bool quick = false;
  uint32_t explore = 0;
  bool batch_invariant = false;
  bool fit_cases = true;  // Whether a user's kernels are called to learn which cases they accept.
  bool cudnn = false;
  ModelOptions models;
  ShardChoice shard;

  PolicyOptions policy;
  bool named_goldens = false;     // Whether --goldens was given.
  bool cpu_output_hashes = true;  // Whether updated goldens get them.
  uint32_t seed = 0;
  uint32_t repeat = 2;
  bool check_all = false;
  uint32_t max_failures = 0;  // Zero for no limit.
  bool no_diagnosis = false;
  std::string dump_folder;
  std::vector<std::string> sanitizer;  // Put before the command of a worker that checks on a GPU.
  std::vector<std::string> debugger;  // Starts the worker that calls the kernel, for `assay debug`.
  bool cold_cache = false;
  bool graph = false;
  SpeedOptions speed;

  // For each of these, zero lets the runner choose.
  int jobs = 0;
  int threads = 0;
  double timeout_seconds = 0;
  double memory_limit_bytes = 0;

  // A shell command that, with a mode and -k, repeats one test. Empty when there is none.
  std::string repro;
  // If set, `repro` holds only flags, which reach this command through the variable ASSAY_FLAGS.
  std::string repro_caller;
  // Set from elsewhere to end the run early.
  const std::atomic<bool>* stop = nullptr;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_OPTIONS_H_
