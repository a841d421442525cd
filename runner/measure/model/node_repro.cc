#include "runner/measure/model/node_repro.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "runner/base/files/atomic_file.h"
#include "runner/base/files/npy.h"
#include "runner/base/text.h"
#include "runner/plan/model_suite.h"
#include "runner/plan/repro.h"
#include "runner/plan/suite.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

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
  proto::SuiteCase captured = SpellingsOf(node.problem).back();
  captured.clear_input();
  for (const Packing::Operand& operand : packing.operands()) {
    if (operand.declared->output() || !operand.tensor->present()) continue;
    const std::string& name = operand.declared->name();
    const Doubles values(operand.elements);
    Decode(*operand.dtype, packed.data() + operand.offset, 0, values.span());
    WriteNpy(suite.parent_path() / (name + ".npy"), DimsOf(*operand.tensor), values.span());
    proto::SuiteInput& input = *captured.add_input();
    input.set_name(name);
    input.set_file(name + ".npy");
  }
  std::string text = SuiteHeader() + CaseText(captured) + "\n";
  WriteAtomically(suite, text);
  return text;
}

}  // namespace

NodeRepro ReproduceNode(const RunContext& run, const std::string& model_id, const WrongNode& node) {
  if (run.options.repro.empty()) return {};
  const bool dumps = !run.options.dump_folder.empty();
  NodeRepro repro;
  for (const proto::SuiteCase& spelling : SpellingsOf(node.problem)) {
    const std::string shape = ToUserCase({spelling, {}, {}}).text;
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
