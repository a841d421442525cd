#include "runner/report/listing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/case_name.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/device/hardware.h"

namespace assay {
namespace {

std::string Signature(const proto::Op& op) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const proto::Operand& operand : op.operands()) {
    const std::string name =
        operand.name() + (operand.dtype().empty() ? "" : ":" + operand.dtype());
    (operand.output() ? outputs : inputs).push_back(operand.optional() ? "[" + name + "]" : name);
  }
  return fmt::format("{}({}) -> {}", op.id(), fmt::join(inputs, ", "), fmt::join(outputs, ", "));
}

std::string ListModelOps(const Plan& plan) {
  std::map<std::string, const ModelCase*> models;
  for (const Job& job : plan.jobs)
    models.try_emplace(job.op, std::get<const ModelCase*>(job.content));
  std::string text;
  for (const auto& [name, model] : models) {
    text += name + "\n";
    for (const auto& [op, count] : model->ops)
      text += fmt::format("  {:20}  {}\n", op, Count(count, "node"));
    const OnnxModel file(model->file);
    for (const OptionalFusion& fusion : OptionalFusions()) {
      if (!model->unsupported.empty() || model->loads[0].fusions.contains(fusion.op)) continue;
      LoadOptions load = model->loads[0];
      load.fusions.insert(fusion.op);
      const int64_t count = std::ranges::count(file.Load(load).nodes, fusion.op, &Node::op);
      if (count > (model->ops.contains(fusion.op) ? model->ops.at(fusion.op) : 0))
        text += fmt::format("  {:20}  {}, if --use names it\n", fusion.op, Count(count, "node"));
    }
  }
  return text;
}

}  // namespace

std::string ListTests(const Plan& plan, const Policy& policy) {
  std::string text;
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      const proto::Environment& environment = plan.environments[test.environment];
      text += test.id;
      if (!KindOf(environment.device()).is_cpu) text += "  on " + environment.device();
      const std::string& needs = test.implementation->traits.hardware();
      if (!HardwareMatches(needs, environment)) text += "  needs " + Printable(needs);
      for (const std::string& entry : policy.Find(test.id, environment).entries)
        text += "  " + Printable(entry);
      text += "\n";
    }
  }
  return text;
}

std::string ListOps(const Plan& plan) {
  if (!plan.models.empty()) return ListModelOps(plan);
  std::map<std::string, std::map<std::string, std::set<std::string>>> kernels;
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      kernels[job.op][test.implementation->name].insert(test.implementation->dtype);
    }
  }
  std::string text;
  for (const auto& [id, dtypes] : kernels) {
    const proto::Op& op = plan.catalogue.ops().at(id).description;
    text += fmt::format("{}\n  shape       {}, {}\n", Signature(op), op.shape_format(),
                        Count(std::ssize(plan.cases.at(id)), "case"));
    std::vector<std::string> parts;
    for (const proto::Attribute& attribute : op.defaults())
      parts.push_back(AttributeText(attribute));
    if (!parts.empty()) text += fmt::format("  attributes  {}\n", fmt::join(parts, ", "));
    parts.clear();
    for (const auto& [name, names] : dtypes)
      parts.push_back(fmt::format("{} ({})", name, fmt::join(names, " ")));
    text += fmt::format("  kernels     {}\n", fmt::join(parts, ", "));
  }
  return text;
}

}  // namespace assay
