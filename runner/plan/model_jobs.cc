#include "runner/plan/model_jobs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/onnx/graph/node_problem.h"

namespace assay {
namespace {

// From this case set on, a backend gets the optional fusions that it has kernels for.
constexpr int kFusingCaseSet = 2;

// Those of `ops` that some fused node of the graph has.
std::set<std::string> FusedAmong(const Graph& graph, const std::set<std::string>& ops) {
  std::set<std::string> fused;
  for (const Node& node : graph.nodes) {
    if (!node.unfused.empty() && ops.contains(node.op)) fused.insert(node.op);
  }
  return fused;
}

void EstimateSize(const Graph& graph, ModelCase& model) {
  double largest = 0;
  double flops = 0;
  for (const Node& node : graph.nodes) {
    if (node.kind == Node::Kind::kOp) ++model.ops[node.op];
    flops += FlopsOf(graph, node);
    // Each operand is on the device, in a memory file and in doubles. An answer has five arrays.
    const auto outputs = static_cast<double>(graph.values[node.output].elements());
    double bytes = 12 * outputs + 40 * std::min(outputs, 0x1p25);
    for (const ValueId input : node.inputs) {
      if (input != kAbsent) bytes += 16 * static_cast<double>(graph.values[input].elements());
    }
    largest = std::max(largest, bytes);
  }
  for (const Value& value : graph.values) {
    if (value.kind == Value::Kind::kConstant)
      model.weight_bytes += static_cast<double>(value.bytes());
  }
  model.instance.set_flops(flops);
  // A kernel may keep a packed copy of its weights.
  model.bytes = 2 * model.weight_bytes + largest;
}

void CheckUse(const Catalogue& catalogue, const std::string& op, const std::string& name) {
  const std::string flag = Printable(fmt::format("--use {}={}", op, name));
  if (!catalogue.ops().contains(op)) throw NothingSelected(flag + ": " + catalogue.NoSuchOp(op));
  std::set<std::string> names;
  for (const KernelEntry& kernel : catalogue.kernels()) {
    if (kernel.op == op) names.insert(kernel.name);
  }
  if (names.contains(name)) return;
  const std::string hint = DidYouMean(name, {names.begin(), names.end()});
  throw NothingSelected(fmt::format("{}: {} has no such kernel, only {}{}", flag, op,
                                    fmt::join(names, ", "),
                                    hint.empty() ? "; load yours with --plugin" : hint));
}

void CheckBackend(const Catalogue& catalogue, const std::string& backend) {
  std::set<std::string> names;
  for (const KernelEntry& kernel : catalogue.kernels()) {
    if (kernel.name == backend) return;
    names.insert(BackendOf(kernel.name));
  }
  if (names.contains(backend)) return;
  throw NothingSelected(fmt::format("--backend: expected one of {}, found `{}`{}",
                                    fmt::join(names, ", "), Printable(backend),
                                    DidYouMean(backend, {names.begin(), names.end()})));
}

}  // namespace

ModelJobs::ModelJobs(const Options& options, Selection& selection, Plan& plan)
    : options_(options), selection_(selection), plan_(plan) {
  for (const auto& [op, kernel] : options.models.uses) CheckUse(plan.catalogue, op, kernel);
  for (const std::string& stack : options.models.backends) {
    for (const std::string& backend : Split(stack, '+')) CheckBackend(plan.catalogue, backend);
  }
  for (const KernelEntry& kernel : plan.catalogue.kernels()) {
    if (selection.TakesDevice(kernel.device)) devices_.insert(kernel.device);
  }
}

std::vector<std::string> ModelJobs::Backends(const std::string& device) const {
  if (!options_.models.backends.empty()) return options_.models.backends;
  if (options_.keep.empty() && !options_.models.uses.empty()) return {KindOf(device).plain_kernel};
  std::set<std::string> names;
  for (const KernelEntry& kernel : plan_.catalogue.kernels()) {
    const bool wanted =
        !options_.keep.empty() || options_.plugins.empty() || !kernel.source->built_in;
    if (wanted && !kernel.source->comparands_only && kernel.device == device)
      names.insert(BackendOf(kernel.name));
  }
  return {names.begin(), names.end()};
}

// Whether each --use, and the backend, has a kernel for some node.
bool ModelJobs::TakesNode(const ModelCase& model, const Graph& graph,
                          const Binding& binding) const {
  bool backend = binding.backends == std::vector{KindOf(binding.device).plain_kernel};
  std::map<std::string, std::string> idle = binding.uses;
  for (const Offer& offer : OffersFor(plan_.catalogue, model, binding)) {
    const KernelEntry& kernel = *offer.kernel;
    const auto fits = [&](const Node& node) {
      return node.op == kernel.op && node.kind == Node::Kind::kOp &&
             TakesDTypes(offer.kernel->dtypes, graph, node);
    };
    if (offer.fallback || std::ranges::none_of(graph.nodes, fits)) continue;
    const auto use = idle.find(kernel.op);
    if (use != idle.end() && use->second == kernel.name) idle.erase(use);
    backend = backend || binding.InBackends(kernel.name);
  }
  return backend && idle.empty();
}

std::set<std::string> ModelJobs::FusionsOfUses() const {
  std::set<std::string> fusions;
  for (const OptionalFusion& fusion : OptionalFusions()) {
    if (options_.models.uses.contains(fusion.op)) fusions.insert(fusion.op);
  }
  return fusions;
}

ModelJobs::Form ModelJobs::MakeForm(const std::string& name, ModelCase model,
                                    std::optional<Graph> graph) {
  ModelCase& kept = plan_.models.emplace_back(std::move(model));
  if (graph) EstimateSize(*graph, kept);
  for (const auto& [op, count] : kept.ops) ops_.insert(op);
  const double work = WorkOf(kept.instance) + kept.weight_bytes / 4;
  return {&kept, std::move(graph), {&kept, name, !kept.built_in, &kept.instance, work, kept.bytes}};
}

// `model` is the case as Add got it, of which the first form was made.
ModelJobs::Form& ModelJobs::FormFor(const Binding& binding, const OnnxModel& file, ModelCase model,
                                    std::deque<Form>& forms) {
  Form& plain = forms.front();
  if (!plain.graph || options_.case_set < kFusingCaseSet) return plain;
  std::set<std::string> fusions =
      FusionsOfBackends(plan_.catalogue, binding, plain.graph->dtype->name);
  fusions.insert(model.loads[0].fusions.begin(), model.loads[0].fusions.end());
  for (Form& form : forms) {
    if (form.model->loads[0].fusions == fusions) return form;
  }
  for (LoadOptions& load : model.loads) load.fusions = fusions;
  Graph graph = file.Load(model.loads[0]);
  if (FusedAmong(graph, fusions) == FusedAmong(*plain.graph, fusions)) return plain;
  return forms.emplace_back(MakeForm(plain.job.op, std::move(model), std::move(graph)));
}

void ModelJobs::Add(const std::string& name, const OnnxModel& file, const ModelCase& model,
                    std::optional<Graph> graph) {
  const std::string dtype = graph && graph->dtype != nullptr ? graph->dtype->name : "f32";
  if (!selection_.TakesKind(options_.device, dtype)) return;
  std::deque<Form> forms;
  forms.push_back(MakeForm(name, model, std::move(graph)));
  std::map<std::string, std::string> uses;
  for (const auto& [op, kernel] : options_.models.uses) {
    if (forms.front().model->ops.contains(op)) uses[op] = kernel;
  }
  if (uses.empty() && !options_.models.uses.empty()) {
    const std::string note = fmt::format("left out {}, which has no op that --use names", name);
    if (std::ranges::count(plan_.notes, note) == 0) plan_.notes.push_back(note);
    return;
  }

  for (const std::string& device : devices_) {
    for (const std::string& backend : Backends(device)) {
      Binding binding = {device, Split(backend, '+'), uses};
      Form& form = FormFor(binding, file, model, forms);
      if (form.graph && !TakesNode(*form.model, *form.graph, binding)) {
        // A standard test has a result for every backend.
        if (!form.graph->stored.empty()) AddTest(form.job, dtype, std::move(binding), true);
        continue;
      }
      bound_.insert("--backend " + backend);
      for (const auto& [op, kernel] : uses) bound_.insert(op);
      AddTest(form.job, dtype, std::move(binding), false);
    }
  }
  for (Form& form : forms) {
    if (!form.job.tests.empty()) plan_.jobs.push_back(std::move(form.job));
  }
}

void ModelJobs::AddTest(Job& job, const std::string& dtype, Binding binding, bool idle) {
  const ModelCase& model = *std::get<const ModelCase*>(job.content);
  Implementation named = {job.op, binding.Name(), dtype, binding.device, {}};
  const std::string id = named.IdPrefix() + job.instance->name();
  if (!selection_.Takes(id)) return;
  const bool timed = options_.performance && model.loads[0].data_set.empty();
  // A test that is skipped reports these, and has no node to take looser ones from.
  named.traits.set_accumulator_bits(24);
  named.traits.set_input_bits(24);
  // A timed model is checked with the kernels that it is timed with, the GPU library's included.
  named.traits.set_uses_cudnn(timed && KindOf(binding.device).is_gpu);

  // It stands for the first of the user's plugins, if any has a part in it.
  const std::vector<Offer> offers = OffersFor(plan_.catalogue, model, binding);
  const auto own = std::ranges::find_if(
      offers, [](const Offer& offer) { return !offer.kernel->source->built_in; });
  if (own != offers.end()) {
    named.source = own->kernel->source;
  } else {
    named.source =
        offers.empty() ? plan_.catalogue.kernels().front().source : offers.front().kernel->source;
  }

  named.flags = model.words;
  if (!options_.models.backends.empty())
    named.flags += " --backend " + ShellQuote(binding.BackendName());
  for (const auto& [op, kernel] : binding.uses)
    named.flags += fmt::format(" --use {}={}", op, kernel);
  const ModelBackend& backend = plan_.backends.emplace_back(
      ModelBackend{std::move(named), &plan_.catalogue, std::move(binding), idle});
  job.tests.push_back({id, &backend, {}, timed});
}

void ModelJobs::CheckAllBound() const {
  std::string where = options_.dtype.empty() ? "" : " in " + options_.dtype;
  if (!options_.device.empty()) where += " on " + options_.device;
  for (const auto& [op, name] : options_.models.uses) {
    if (bound_.contains(op)) continue;
    const std::string flag = fmt::format("--use {}={} binds nothing", op, name);
    if (!ops_.contains(op)) {
      for (const auto& [fused, parts] : OptionalFusions()) {
        if (options_.models.uses.contains(fused) && ops_.contains(fused) &&
            std::ranges::count(parts, op) > 0) {
          throw NothingSelected(
              fmt::format("{}: the model has no {} outside its {} nodes; try one --use in each run",
                          flag, op, fused));
        }
      }
      throw NothingSelected(
          fmt::format("{}: the model has no {}; its ops are {}", flag, op, fmt::join(ops_, ", ")));
    }
    std::set<std::string> kinds;
    for (const KernelEntry& kernel : plan_.catalogue.kernels()) {
      if (kernel.op == op && kernel.name == name)
        kinds.insert(kernel.dtype + " on " + kernel.device);
    }
    throw NothingSelected(
        fmt::format("{}{}: the kernel is for {}; the node, the backend and each other --use must "
                    "share a dtype and a device with it",
                    flag, where, fmt::join(kinds, ", ")));
  }
  for (const std::string& backend : options_.models.backends) {
    if (bound_.contains("--backend " + backend)) continue;
    throw NothingSelected(
        fmt::format("--backend {} has no kernel for any node{}; the model's ops are {}", backend,
                    where, fmt::join(ops_, ", ")));
  }
}

}  // namespace assay
