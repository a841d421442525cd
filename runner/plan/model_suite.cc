#include "runner/plan/model_suite.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/case_name.h"
#include "runner/base/problem.h"
#include "runner/onnx/graph/node_problem.h"
#include "runner/plan/case_asker.h"
#include "runner/plan/suite.h"

namespace assay {
namespace {

// The shortest spelling from which the op makes the node's operands.
proto::SuiteCase FittingSpelling(const OpEntry& op, const proto::Problem& node, CaseAsker& asker) {
  std::string refusal = "the op gives its operands other shapes";
  for (proto::SuiteCase& spelling : SpellingsOf(node)) {
    try {
      const proto::CaseSpec spec = ParseCase(op.description, ToUserCase({spelling, {}, {}}).text);
      if (SameShapes(asker.Named(op, spec, false), node.instance())) return std::move(spelling);
    } catch (const InputError& error) {
      refusal = error.what();
    }
  }
  throw InputError(fmt::format("--write-suite: no suite could run {}: {}",
                               CaseText(SpellingsOf(node).back()), refusal));
}

}  // namespace

std::vector<proto::SuiteCase> SpellingsOf(const proto::Problem& node) {
  proto::SuiteCase full;
  full.set_op(node.op().id());
  for (const proto::Attribute& attribute : node.instance().attributes()) {
    if (!attribute.is_default()) full.add_attributes(AttributeText(attribute));
  }
  proto::SuiteCase brief = full;
  const auto& tensors = node.instance().operands();
  brief.set_shape(DimsText(DimsOf(tensors[0])));
  for (int i = 0; !node.op().operands(i).output(); ++i) {
    if (!tensors[i].present()) continue;
    proto::SuiteInput& input = *full.add_input();
    input.set_name(tensors[i].name());
    input.set_shape(DimsText(DimsOf(tensors[i])));
  }
  return {brief, full};
}

bool SameShapes(const proto::Case& a, const proto::Case& b) {
  return std::ranges::equal(
      a.operands(), b.operands(), [](const proto::Tensor& x, const proto::Tensor& y) {
        return x.present() == y.present() && std::ranges::equal(DimsOf(x), DimsOf(y));
      });
}

ModelSuite SuiteOfModels(const Plan& plan, const Options& options) {
  CaseAsker asker(options);
  std::set<std::string> seen;
  std::map<std::string, std::string> lines;  // By op.
  for (const Job& job : plan.jobs) {
    const ModelCase& model = *std::get<const ModelCase*>(job.content);
    if (!model.unsupported.empty()) continue;
    const OnnxModel file(model.file);
    for (const LoadOptions& load : model.loads) {
      const Graph graph = file.Load(load);
      for (const Node& node : graph.nodes) {
        if (node.kind != Node::Kind::kOp) continue;
        const OpEntry& op = plan.catalogue.ops().at(node.op);
        const proto::Problem problem = ProblemOf(op.description, graph, node);
        if (seen.insert(CaseText(SpellingsOf(problem).back())).second)
          lines[node.op] += CaseText(FittingSpelling(op, problem, asker)) + "\n";
      }
    }
  }
  if (seen.empty())
    throw InputError("--write-suite: the model has no node that a kernel runs, and so no case");
  std::string text = "# Written by assay list --write-suite.\n" + SuiteHeader();
  for (const auto& [op, cases] : lines) text += cases;
  return {text, std::ssize(seen)};
}

}  // namespace assay
