#include "runner/worker/accuracy/assess.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <set>

#include "runner/base/error.h"
#include "runner/base/files/npy.h"
#include "runner/base/hash.h"
#include "runner/base/text.h"
#include "runner/worker/accuracy/explain.h"
#include "runner/worker/accuracy/hints.h"
#include "runner/worker/accuracy/output_check.h"
#include "runner/worker/accuracy/sampling.h"
#include "runner/worker/accuracy/screen.h"
#include "runner/worker/accuracy/validate.h"
#include "runner/worker/cases/op_space.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {
namespace {

constexpr int64_t kChunk = 1024;
// The digest of a larger output sums only its first rows.
constexpr int64_t kMostDigestedElements = 1 << 18;

// Counts the elements that differ between two runs. Two NaNs count as equal, whatever their bits.
void AddDifferences(const Packing::Operand& operand, const std::byte* first_run,
                    const std::byte* other_run, proto::OutputAccuracy& facts) {
  double differing = 0;
  std::vector<double> a(kChunk);
  std::vector<double> b(kChunk);
  for (int64_t first = 0; first < operand.elements; first += kChunk) {
    const auto count = static_cast<size_t>(std::min(kChunk, operand.elements - first));
    Decode(*operand.dtype, first_run, first, {a.data(), count});
    Decode(*operand.dtype, other_run, first, {b.data(), count});
    for (size_t i = 0; i < count; ++i) {
      if (std::bit_cast<uint64_t>(a[i]) == std::bit_cast<uint64_t>(b[i])) continue;
      if (std::isnan(a[i]) && std::isnan(b[i])) continue;
      ++differing;
      const double difference = std::abs(a[i] - b[i]);
      facts.set_max_difference(
          std::max(facts.max_difference(), std::isnan(difference) ? HUGE_VAL : difference));
    }
  }
  facts.set_differing(std::max(facts.differing(), differing));
}

// Returns the facts of the worst run, with an explanation if it is wrong.
proto::OutputAccuracy CheckRuns(SolvedCase& solved, size_t output,
                                const proto::CompareRequest& request,
                                std::span<const RunOutput> runs) {
  const size_t bytes = solved.solution().answers()[output].operand.bytes;
  std::unique_ptr<OutputCheck> worst;
  size_t worst_run = 0;
  bool weak = false;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (i > 0 && (bytes == 0 || std::memcmp(runs[0].data, runs[i].data, bytes) == 0)) continue;
    const bool late_warm_up = i > 0 && runs[i].run == kWarmUpRun;
    if (late_warm_up && !worst->right()) continue;
    auto check = std::make_unique<OutputCheck>(solved, output, request.traits(),
                                               request.tolerance(), runs[i].data);
    weak |= check->facts().weak();
    if (i > 0 && WorstRatio(check->facts()) <= WorstRatio(worst->facts())) continue;
    if (late_warm_up && check->right()) continue;
    worst = std::move(check);
    worst_run = i;
  }
  proto::OutputAccuracy facts = worst->facts();
  facts.set_run(runs[worst_run].run);
  const Answer& answer = solved.solution().answers()[output];
  facts.set_only_bounded(weak && (answer.flags & kAssayMayBeNoise) != 0);
  facts.set_weak(weak && !facts.only_bounded());
  // A trace gives statistics on hard inputs too, but their level is not steady between builds.
  if (!solved.solution().benign() || solved.solution().follows()) facts.clear_error_level();
  if (worst->right()) return facts;
  if (facts.worst().position_size() > 2) {
    const proto::Case& instance = solved.solution().problem().instance();
    for (std::string& name :
         AxisNames(solved.solution().op(), instance, IndexOf(instance.operands(), facts.name())))
      facts.mutable_worst()->add_axes(std::move(name));
  }
  const bool may_be_rounding = Explain(worst->Limits(), request, runs, worst_run, facts);
  const std::string hint =
      FindHint(solved, output, request, *worst, runs[worst_run].data, may_be_rounding);
  if (!hint.empty()) *facts.mutable_pattern() += (facts.pattern().empty() ? "" : "; ") + hint;
  return facts;
}

// `shared` is what the validator said about all outputs.
proto::OutputAccuracy ValidatedFacts(const Packing::Operand& operand,
                                     proto::OutputAccuracy shared) {
  shared.set_name(operand.declared->name());
  shared.set_dtype(operand.dtype->name);
  shared.set_elements(static_cast<double>(operand.elements));
  shared.set_checked(shared.elements());
  return shared;
}

// Adds how much the runs differ, and whether they may.
void AddRepeatability(const Packing::Operand& operand, const proto::Traits& traits,
                      std::span<const RunOutput> runs, proto::OutputAccuracy& facts) {
  for (const RunOutput& run : runs.subspan(1)) {
    if (run.run == kWarmUpRun) continue;  // Tuning may change the bits.
    if (operand.bytes > 0 && std::memcmp(runs[0].data, run.data, operand.bytes) != 0)
      AddDifferences(operand, runs[0].data, run.data, facts);
  }
  const auto& exempt = traits.nondeterministic_outputs();
  facts.set_may_differ(traits.nondeterministic() ||
                       std::count(exempt.begin(), exempt.end(), facts.name()) > 0);
  if (facts.may_differ()) facts.clear_error_level();
}

// Each run's values at `offset` within its packed outputs.
std::vector<RunOutput> RunsOf(const Solution& solution, size_t offset,
                              const proto::CompareRequest& request, const std::byte* slots) {
  std::vector<RunOutput> runs;
  for (const uint32_t run : request.runs()) {
    runs.push_back({slots + runs.size() * solution.packing().output_bytes() + offset, run});
  }
  return runs;
}

// The rows that a sample leaves out are saved as NaN, since zeros would look like an answer.
void DumpReference(const Answer& answer, const std::filesystem::path& file) {
  const Doubles values(answer.operand.elements);
  std::ranges::fill(values.span(), NAN);
  answer.ForEachElement([&](int64_t i) { values[i] = answer.values[i]; });
  WriteNpy(file, DimsOf(*answer.operand.tensor), values.span());
}

void Dump(const Solution& solution, const proto::CompareRequest& request, proto::Accuracy& accuracy,
          const std::byte* inputs, const std::byte* slots) try {
  const std::filesystem::path folder = request.dump_folder();
  const auto write = [&](const Packing::Operand& operand, const std::byte* packed,
                         const char* suffix) {
    const Doubles values(operand.elements);
    Decode(*operand.dtype, packed + operand.offset, 0, values.span());
    WriteNpy(folder / (operand.declared->name() + suffix), DimsOf(*operand.tensor), values.span());
  };
  for (const Packing::Operand& operand : solution.packing().operands()) {
    if (operand.tensor->present() && !operand.declared->output()) write(operand, inputs, ".npy");
  }
  for (const Answer& answer : solution.answers()) {
    const Packing::Operand& operand = answer.operand;
    if (!operand.tensor->present()) continue;
    DumpReference(answer, folder / (operand.declared->name() + ".reference.npy"));
    if (request.runs().empty()) continue;
    const uint32_t run =
        accuracy.outputs(IndexOf(accuracy.outputs(), operand.declared->name())).run();
    const auto slot =
        std::find(request.runs().begin(), request.runs().end(), run) - request.runs().begin();
    write(operand, slots + slot * solution.packing().output_bytes(), ".npy");
  }
} catch (const InputError& error) {
  accuracy.set_dump_error(Printable(error.what()));
}

// Adds two elements and a sum to the digest. Their limits leave room for another CPU's last bits,
// and for the digits that a golden file drops. Of a `large` output, only rows that every sample has
// are used, so that --check-all gives the same digest.
void AddSamples(const Answer& answer, int64_t width, bool large, proto::ReferenceDigest& digest) {
  const auto value = [&](int64_t i) { return FiniteOrZero(answer.values[i]); };
  const auto room = [&](int64_t i) {
    const double parts = answer.magnitude[i] + answer.sensitivity[i];
    return 1e-5 * std::abs(value(i)) + 1e-10 * FiniteOrZero(parts) + 1e-37;
  };
  const int64_t elements = answer.operand.elements;
  const int64_t count = large ? std::min(elements, kSampledBlock * width) : elements;
  for (const int64_t index : {count / 3, elements - 1}) {
    digest.add_values(value(index));
    digest.add_limits(room(index));
  }
  // Each element is squashed into (-1, 1) so that small ones count too, and weighted by its place
  // so that their order counts.
  std::array<double, 4> sums = {};
  for (int64_t i = 0; i < count; ++i) sums[i % 4] += value(i) / (1 + std::abs(value(i)));
  const double sum = sums[0] + 2 * sums[1] + 3 * sums[2] + 4 * sums[3];
  digest.add_values(sum);
  digest.add_limits(1e-5 * std::abs(sum) + 1e-7 * static_cast<double>(count));
}

// Holds `count` slots from `first` on against the answers. All are compared with each other.
proto::Accuracy AssessSlots(const Solution& solved, const proto::CompareRequest& request,
                            std::span<const std::byte> inputs, std::span<const std::byte> slots,
                            size_t first, size_t count) {
  proto::Accuracy accuracy;
  std::vector<Screening> screenings;
  Sample suspects;
  for (const Answer& answer : solved.answers()) {
    if (answer.operand.declared->validated()) {
      screenings.emplace_back();
      suspects.emplace_back();
      continue;
    }
    const std::vector<RunOutput> runs =
        RunsOf(solved, answer.operand.offset, request, slots.data());
    const Screening& screening =
        screenings.emplace_back(Screen(solved, answer, request, inputs, runs));
    std::ranges::copy(screening.suspects,
                      std::back_inserter(suspects.emplace_back(FindSuspects(answer, runs))));
  }
  // The suspect rows go into a new solution. Later kernels are compared with the given one, and
  // their results must not depend on this kernel's.
  const bool any = !std::ranges::all_of(suspects, &std::vector<RowRange>::empty);
  const std::unique_ptr<Solution> wider = any ? solved.Widened(inputs, suspects) : nullptr;
  const Solution& solution = wider != nullptr ? *wider : solved;
  SolvedCase solved_case(solution, inputs);
  const proto::OutputAccuracy validated =
      solution.problem().op().validates()
          ? Validate(solved_case, request.traits(), RunsOf(solution, 0, request, slots.data()))
          : proto::OutputAccuracy();
  uint64_t hash = 0;
  bool steady = true;
  bool remarkable = request.always_dump();
  for (const Answer& answer : solution.answers()) {
    if (!answer.operand.tensor->present()) continue;
    const auto output = static_cast<size_t>(&answer - solution.answers().data());
    const std::vector<RunOutput> runs =
        RunsOf(solution, answer.operand.offset, request, slots.data());
    proto::OutputAccuracy& facts = *accuracy.add_outputs() =
        answer.operand.declared->validated()
            ? ValidatedFacts(answer.operand, validated)
            : CheckRuns(solved_case, output, request, std::span(runs).subspan(first, count));
    AddRepeatability(answer.operand, request.traits(), runs, facts);
    AddScreened(screenings[output], answer.width, facts);
    hash = Hash({runs[std::min<size_t>(1, runs.size() - 1)].data, answer.operand.bytes}, hash);
    steady = steady && !facts.may_differ();
    remarkable =
        remarkable || WorstRatio(facts) > 1 || (facts.differing() > 0 && !facts.may_differ());
  }
  if (steady) accuracy.set_output_hash(HashText(hash));
  if (remarkable && !request.dump_folder().empty())
    Dump(solution, request, accuracy, inputs.data(), slots.data());
  return accuracy;
}

double WorstOf(const proto::Accuracy& accuracy) {
  double worst = 0;
  for (const proto::OutputAccuracy& output : accuracy.outputs())
    worst = std::max(worst, WorstRatio(output));
  return worst;
}

}  // namespace

proto::Accuracy Assess(const Solution& solved, const proto::CompareRequest& request,
                       std::span<const std::byte> inputs, std::span<const std::byte> slots) {
  proto::Accuracy accuracy;
  if (request.runs().empty()) {
    Dump(solved, request, accuracy, inputs.data(), nullptr);
    return accuracy;
  }
  if (!solved.follows()) return AssessSlots(solved, request, inputs, slots, 0, request.runs_size());
  // Each distinct call has right answers of its own.
  std::set<std::string> seen;
  for (int slot = 0; slot < request.records_size() && WorstOf(accuracy) <= 1; ++slot) {
    if (!seen.insert(request.records(slot)).second) continue;
    proto::Accuracy own = AssessSlots(*solved.Following(inputs, request.records(slot)), request,
                                      inputs, slots, slot, 1);
    const double to_beat = request.runs(slot) == kWarmUpRun ? 1 : WorstOf(accuracy);
    if (slot == 0 || WorstOf(own) > to_beat) accuracy = std::move(own);
  }
  return accuracy;
}

proto::ReferenceDigest Digest(const Solution& solution, std::span<const std::byte> inputs) {
  const proto::Problem& problem = solution.problem();
  proto::ReferenceDigest digest;
  digest.set_case_name(problem.instance().name());
  digest.set_op_version(problem.op().version());
  digest.set_case_set(std::max(problem.instance().since(), 1));
  uint64_t hash = 0;
  std::vector<std::string> dtypes;
  std::set<std::string> free_dtypes;
  for (const Packing::Operand& operand : solution.packing().operands()) {
    if (!operand.tensor->present()) continue;
    dtypes.emplace_back(operand.dtype->name);
    if (operand.declared->dtype() != operand.dtype->name) free_dtypes.emplace(operand.dtype->name);
    if (!operand.declared->output())
      hash = Hash(inputs.subspan(operand.offset, operand.bytes), hash);
  }
  digest.set_dtypes(free_dtypes.size() == 1 ? *free_dtypes.begin()
                                            : fmt::format("{}", fmt::join(dtypes, ",")));
  digest.set_input_hash(HashText(hash));
  for (const Answer& answer : solution.answers()) {
    const bool large = answer.operand.elements > kMostDigestedElements || SampledShare(problem) < 1;
    if (answer.operand.elements > 0 && !answer.follows())
      AddSamples(answer, SampledWidth(problem, *answer.operand.tensor), large, digest);
  }
  return digest;
}

}  // namespace assay
