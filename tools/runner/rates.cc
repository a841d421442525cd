// Times the parts of a reference worker, for tools/runner-benchmark. Prints JSON.
//
//   runner_rates cases                       each standard case, one a line
//   runner_rates reference OP DTYPE CASE     the reference for every element
//   runner_rates sampled OP DTYPE CASE       making the inputs, and the reference for a sample
//   runner_rates inputs|compare OP DTYPE CASE
#include <fmt/core.h>
#include <google/protobuf/util/json_util.h>

#include <chrono>
#include <functional>

#include "runner/base/case_name.h"
#include "runner/base/hash.h"
#include "runner/base/install.h"
#include "runner/worker/accuracy/compare.h"
#include "runner/worker/accuracy/recipes.h"
#include "runner/worker/cases/op_cases.h"

namespace assay {
namespace {

double Fastest(int tries, const std::function<void()>& work) {
  double least = HUGE_VAL;
  for (int i = 0; i < tries; ++i) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    least = std::min(least, took.count());
  }
  return least;
}

void PrintCases(const Plugin& plugin) {
  const proto::Catalogue catalogue = plugin.Describe();
  for (const proto::Op& op : catalogue.ops()) {
    for (const proto::Case& instance : ResolveCases(plugin.op(op.id()), {})) {
      std::string json;
      if (!google::protobuf::util::MessageToJsonString(instance, &json).ok()) std::abort();
      fmt::print("[\"{}\", {}]\n", op.id(), json);
    }
  }
}

void TimeReference(Solution& solution, std::span<const std::byte> packed) {
  const std::vector<Doubles> inputs = solution.Unpack(packed);
  const double seconds = Fastest(3, [&] { solution.SolveFor(inputs, true); });
  uint64_t hash = 0;
  const Answer& answer = solution.answers().front();
  for (const Doubles* array : {&answer.values, &answer.magnitude, &answer.staged})
    hash = Hash(std::as_bytes(array->span()), hash);
  fmt::print(R"({{"seconds": {}, "flops": {}, "bits": "{}"}})", seconds,
             solution.problem().instance().flops(), HashText(hash));
}

void TimeInputs(const Packing::Operand& input, std::byte* packed) {
  const Doubles values(input.elements);
  const InputFill how = {"", true, kAssayFillSigned, input.dtype, *input.tensor->dims().rbegin()};
  const double seconds = Fastest(20, [&] { MakeInput(how, Random(0), values.span(), packed); });
  fmt::print(R"({{"seconds": {}, "bytes": {}}})", seconds, input.bytes);
}

void TimeCompare(const Solution& solution) {
  const Answer& answer = solution.answers().front();
  std::vector<std::byte> output(answer.operand.bytes);
  Encode(*answer.operand.dtype, answer.values.span(), 0, output.data());
  proto::Traits traits;
  traits.set_accumulator_bits(24);
  traits.set_input_bits(24);
  const double seconds = Fastest(20, [&] {
    if (WorstRatio(Comparator(DerivedLimits(solution, answer, traits), {}).Compare(output.data())) >
        1)
      std::abort();
  });
  fmt::print(R"({{"seconds": {}, "bytes": {}}})", seconds, output.size());
}

void Measure(const std::string& what, const Plugin::Op& op, const std::string& dtype,
             const std::string& name) {
  proto::Problem problem;
  *problem.mutable_op() = op.description;
  *problem.mutable_instance() = ResolveCases(op, {ParseCase(op.description, name)}).at(0);
  for (const proto::Operand& operand : op.description.operands())
    problem.add_dtypes(operand.dtype().empty() ? dtype : operand.dtype());
  KeepFreedArrays();
  Solution solution(op, problem, 0);
  const size_t bytes = solution.packing().input_bytes();
  const auto packed = std::make_unique_for_overwrite<std::byte[]>(bytes);
  const double seconds = Fastest(1, [&] { solution.Solve({packed.get(), bytes}, false); });
  if (what == "reference") return TimeReference(solution, {packed.get(), bytes});
  if (what == "inputs") return TimeInputs(solution.packing().operands().front(), packed.get());
  if (what == "compare") return TimeCompare(solution);
  const Answer& answer = solution.answers().front();
  int64_t rows = 0;
  for (const RowRange range : answer.rows) rows += range.end - range.begin;
  fmt::print(R"({{"seconds": {}, "rows": {}, "of": {}}})", seconds, rows,
             answer.operand.elements / answer.width);
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  const assay::Plugin plugin(assay::OpenPlugin(assay::PrivateFolder() / "reference.so"));
  if (argc == 5) {
    assay::Measure(argv[1], plugin.op(argv[2]), argv[3], argv[4]);
  } else {
    assay::PrintCases(plugin);
  }
}
