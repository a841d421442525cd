#include "runner/measure/model/node_repro.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "runner/base/case_name.h"
#include "runner/base/files/atomic_file.h"
#include "runner/base/files/npy.h"
#include "runner/base/files/text_proto.h"
#include "runner/base/text.h"
#include "runner/plan/repro.h"
#include "runner/plan/suite.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> AttributeWords(const proto::Problem& problem) {
  std::vector<std::string> words;
  for (const proto::Attribute& attribute : problem.instance().attributes()) {
    if (!attribute.is_default()) words.push_back(AttributeText(attribute));
  }
  return words;
}

// The short way to write the node's case, which is right for most ops, and the way that always is.
std::vector<std::string> ShapeTexts(const proto::Problem& problem) {
  std::string attributes;
  for (const std::string& word : AttributeWords(problem)) attributes += "-" + word;
  std::string operands;
  const auto& tensors = problem.instance().operands();
  for (int i = 0; !problem.op().operands(i).output(); ++i) {
    if (tensors[i].present())
      operands += fmt::format("-{}={}", tensors[i].name(), DimsText(DimsOf(tensors[i])));
  }
  return {DimsText(DimsOf(tensors[0])) + attributes, "scalar" + attributes + operands};
}

bool SameShapes(const proto::Case& a, const proto::Case& b) {
  return std::ranges::equal(
      a.operands(), b.operands(), [](const proto::Tensor& x, const proto::Tensor& y) {
        return x.present() == y.present() && std::ranges::equal(DimsOf(x), DimsOf(y));
      });
}

struct Outcome {
  bool fits = false;
  std::string command;  // Empty unless it failed as the node did.
};

Outcome Try(const RunContext& run, const WrongNode& node, const UserCase& user,
            const std::string& words) {
  Options options = run.options;
  options.models = {};
  options.shard = {};
  options.speed = {};
  options.accuracy = true;
  options.performance = options.standard_cases = false;
  options.user_cases = {user};
  options.keep = {node.kernel->IdPrefix() + "*"};
  options.drop.clear();
  options.dtype.clear();
  options.dump_folder.clear();
  const std::string& device = node.kernel->device;
  options.device = device;
  try {
    const Plan plan(options);
    const Job& job = plan.jobs.front();
    if (!SameShapes(*job.instance, node.problem.instance())) return {};
    const Test& test = job.tests.front();
    WorkerSet workers(options, 1);
    if (workers
            .Check({&job, &test, node.tolerance, plan.environments[test.environment].exclusive()})
            .cause() != node.cause)
      return {true, ""};
    options.device = run.options.device;
    return {true, ReproCommand(options, {Repro::kAccuracy, {&test}, words})};
  } catch (const InputError&) {
    return {};
  }
}

fs::path CaptureFolder(const Options& options, const std::string& model_id) {
  if (!options.dump_folder.empty()) return fs::path(options.dump_folder) / model_id;
  std::string folder = fs::temp_directory_path() / "assay-node-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) CheckSystem(-1, "making a temporary folder");
  return folder;
}

// Writes the inputs and a suite that names them, and returns its text.
std::string Capture(const WrongNode& node, const fs::path& suite) {
  const Packing packing(node.problem);
  MemoryFile file(node.inputs_fd);
  const std::span<const std::byte> packed = file.View(packing.input_bytes());
  std::string text =
      fmt::format("version: 1\ncase {{\n  op: {}\n", QuoteTextProto(node.problem.op().id()));
  for (const std::string& word : AttributeWords(node.problem))
    text += fmt::format("  attributes: {}\n", QuoteTextProto(word));
  for (const Packing::Operand& operand : packing.operands()) {
    if (operand.declared->output() || !operand.tensor->present()) continue;
    const std::string& name = operand.declared->name();
    const Doubles values(operand.elements);
    Decode(*operand.dtype, packed.data() + operand.offset, 0, values.span());
    WriteNpy(suite.parent_path() / (name + ".npy"), DimsOf(*operand.tensor), values.span());
    text += fmt::format("  input {{ name: \"{0}\" file: \"{0}.npy\" }}\n", name);
  }
  text += "}\n";
  WriteAtomically(suite, text);
  return text;
}

}  // namespace

NodeRepro ReproduceNode(const RunContext& run, const std::string& model_id, const WrongNode& node) {
  if (run.options.repro.empty()) return {};
  const bool dumps = !run.options.dump_folder.empty();
  NodeRepro repro;
  for (const std::string& shape : ShapeTexts(node.problem)) {
    const Outcome outcome = Try(run, node, {node.problem.op().id(), shape, {}, "the node"},
                                " --shape " + ShellQuote(shape));
    repro.command = outcome.command;
    if (outcome.fits) break;
  }
  if ((repro.command.empty() || dumps) && node.inputs_fd >= 0) {
    try {
      const fs::path folder = CaptureFolder(run.options, model_id);
      const fs::path suite = folder / "node.txtpb";
      const UserCase user = ToUserCase(ParseSuite(Capture(node, suite), suite).front());
      const std::string command =
          Try(run, node, user, " --suite " + ShellQuote(suite.string())).command;
      if (!command.empty()) {
        return {
            command,
            fmt::format(
                "the inputs that it received are in {}{}", folder.string(),
                dumps ? ""
                      : ", since it passes on generated ones; --dump DIR keeps them elsewhere")};
      }
      if (!dumps) fs::remove_all(folder);
    } catch (const std::exception& error) {
      repro.note = fmt::format("its inputs could not be saved: {}", error.what());
    }
  }
  if (repro.command.empty() && repro.note.empty() && node.inputs_fd >= 0)
    repro.note =
        "alone, the kernel passes on the same inputs, so the fault depends on earlier calls or on "
        "chance";
  return repro;
}

}  // namespace assay
