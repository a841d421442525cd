#include "runner/worker/accuracy/hints.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <vector>

#include "runner/base/fault.h"
#include "runner/worker/accuracy/perturb/narrowed_inputs.h"

namespace assay {
namespace {

// Each guess runs the reference again, so larger cases get none.
constexpr double kMostHintedFlops = 1e9;
constexpr size_t kMostHintedBytes = size_t{4} << 20U;
constexpr size_t kMostNamedTraits = 3;
// No trait explains a relative RMS error above this.
constexpr double kMostExplainedError = 0.2;
// Quantising to 8 bits leaves at least this.
constexpr double kLeastQuantizedError = 1e-3;

class HintFinder {
 public:
  HintFinder(SolvedCase& solved, size_t output, const proto::CompareRequest& request,
             const OutputCheck& failed, const std::byte* data)
      : solved_(solved),
        solution_(solved.solution()),
        output_(output),
        request_(request),
        failed_(failed),
        data_(data),
        answer_(solution_.answers()[output]) {}

  // If every miss is where the op accepts several values, names those of the first.
  std::string OtherAnswers() const {
    int64_t first = -1;
    bool all =
        failed_.facts().wrong() > 0 && solution_.problem().instance().recipe() != "subnormal";
    Comparator(failed_.Limits(), request_.tolerance()).Compare(data_, [&](const Miss& miss) {
      if (first < 0) first = miss.index;
      all = all && answer_.alternatives.contains(miss.index);
    });
    if (!all) return "";
    std::set<std::string> values = {fmt::format("{:.4g}", answer_.values[first])};
    for (auto [other, end] = answer_.alternatives.equal_range(first); other != end; ++other)
      values.insert(fmt::format("{:.4g}", other->second));
    if (values.erase("-nan") > 0) values.insert("nan");
    return fmt::format("only where conventions differ, and at the first the op accepts {}",
                       fmt::join(values, " or "));
  }

  std::string OtherAttribute() {
    for (proto::Attribute flipped : solution_.problem().instance().attributes()) {
      if (!flipped.has_flag()) continue;
      flipped.set_flag(!flipped.flag());
      flipped.set_is_default(!flipped.is_default());
      if (Matches(solution_.Varied(solved_.inputs(), &flipped)))
        return fmt::format("it is the right answer for `{}` = {}", flipped.name(), flipped.flag());
    }
    return "";
  }

  std::string OtherNan() {
    if (!solved_.Perturber("").AnyInput([](double x) { return std::isnan(x); })) return "";
    for (const double stand_in : {0.0, -HUGE_VAL, HUGE_VAL}) {
      if (MatchesOn([=](double x) { return std::isnan(x) ? stand_in : x; }))
        return fmt::format("it is the right answer if a NaN counts as {}", stand_in);
    }
    return "";
  }

  std::string OtherTraits() {
    const proto::OutputAccuracy& facts = failed_.facts();
    // Some trait may excuse a NaN, but nobody means a kernel to be that loose.
    if (std::isnan(facts.worst().got())) return "";
    const bool widespread = facts.wrong() == 0 || facts.rms_ratio() > 1;
    if (solution_.benign() && answer_.operand.dtype->floating() && !widespread) return "";
    const double error = RelativeError();
    if (error > kMostExplainedError) return "";
    for (const int bits : {11, 8}) {
      for (const bool truncate : {false, true}) {
        if (request_.traits().input_bits() <= bits ||
            StagingType(solution_.packing()).precision <= bits ||
            !MatchesOn([=](double x) { return CutTo(x, bits, truncate); }))
          continue;
        return fmt::format(
            "it is the right answer for inputs cut to {0} bits, which `input_bits = {0}` declares",
            bits);
      }
    }
    std::vector<std::string> found;
    for (const Guess& guess : Guesses(error)) {
      if (found.size() == kMostNamedTraits) break;
      proto::Traits traits = request_.traits();
      guess.declare(traits);
      const OutputCheck check(solved_, output_, traits, request_.tolerance(), data_,
                              /*hasty=*/true);
      if (check.right() && !check.facts().weak()) found.push_back("`" + guess.name + "`");
    }
    if (found.empty()) return "";
    return fmt::format("if its arithmetic is meant to be looser, the trait {} admits this error",
                       fmt::join(found, " or "));
  }

 private:
  struct Guess {
    std::string name;
    std::function<void(proto::Traits&)> declare;
  };

  bool Matches(const std::unique_ptr<Solution>& other) const {
    if (other == nullptr) return false;
    const DerivedLimits limits(*other, other->answers()[output_], request_.traits());
    try {
      const proto::OutputAccuracy facts = Comparator(limits, request_.tolerance()).Compare(data_);
      return WorstRatio(facts) <= 1 && !facts.weak();
    } catch (const Fault&) {
      return false;  // The other reading lies outside the op's domain, which is no fault of the op.
    }
  }

  // Whether the output is right once `change` is applied to the floating-point inputs.
  bool MatchesOn(const std::function<double(double)>& change) {
    std::vector<Doubles> inputs;
    for (const Doubles& input : solved_.inputs()) {
      if (solution_.packing().operands()[inputs.size()].dtype->floating()) {
        std::ranges::transform(input.span(), inputs.emplace_back(std::ssize(input.span())).data(),
                               change);
      } else {
        inputs.push_back(input.Borrow());
      }
    }
    return Matches(solution_.Varied(inputs));
  }

  double RelativeError() const {
    double errors = 0;
    double signals = 0;
    ForEachValue(answer_, data_, [&](int64_t i, double got) {
      if (!std::isfinite(got + answer_.values[i])) return;
      errors += std::pow(got - answer_.values[i], 2);
      signals += std::pow(answer_.values[i], 2);
    });
    return errors > 0 ? std::sqrt(errors / signals) : 0;
  }

  // The traits that the kernel lacks, with the mildest first. `error` is its relative RMS error.
  std::vector<Guess> Guesses(double error) const {
    const proto::Traits& declared = request_.traits();
    const bool floating = answer_.operand.dtype->floating();
    const bool direct = (answer_.flags & kAssayDirectSum) != 0;
    const bool sums = floating && answer_.terms > (answer_.estimated ? 4 : 1);
    const bool narrow = StagingType(solution_.packing()).precision < 24;
    std::vector<Guess> guesses;
    const auto add = [&](bool applies, Guess guess) {
      if (applies) guesses.push_back(std::move(guess));
    };
    add(sums && !declared.truncated_sums(),
        {"truncated_sums", [](proto::Traits& traits) { traits.set_truncated_sums(true); }});
    add(!direct && (floating || !narrow) && !declared.approximate_math(),
        {"approximate_math", [](proto::Traits& traits) { traits.set_approximate_math(true); }});
    add(narrow && !declared.rounded_intermediates(),
        {"rounded_intermediates",
         [](proto::Traits& traits) { traits.set_rounded_intermediates(true); }});
    add(floating && !narrow && declared.input_bits() > 11,
        {"input_bits = 11", [](proto::Traits& traits) { traits.set_input_bits(11); }});
    add(sums && declared.accumulator_bits() > 11,
        {"accumulator_bits = 11", [](proto::Traits& traits) { traits.set_accumulator_bits(11); }});
    const proto::OutputAccuracy& facts = failed_.facts();
    const bool everywhere = facts.rms_ratio() > 1 || 4 * facts.wrong() > facts.checked();
    std::vector<std::string> names;
    for (const Packing::Operand& operand : solution_.packing().operands()) {
      if (!operand.declared->output() && operand.dtype->floating() &&
          operand.tensor->dims_size() > 1)
        names.push_back(operand.declared->name());
    }
    add(direct && everywhere && error > kLeastQuantizedError && names.size() > 1 &&
            declared.quantized_inputs().empty(),
        {fmt::format("quantized_inputs = \"{}=8\"", fmt::join(names, "=8,")),
         [names](proto::Traits& traits) {
           for (const std::string& name : names) (*traits.mutable_quantized_inputs())[name] = 8;
           if (traits.quantization_block() == 0) traits.set_quantization_block(32);
         }});
    return guesses;
  }

  SolvedCase& solved_;
  const Solution& solution_;
  size_t output_;
  const proto::CompareRequest& request_;
  const OutputCheck& failed_;
  const std::byte* data_;
  const Answer& answer_;
};

}  // namespace

std::string FindHint(SolvedCase& solved, size_t output, const proto::CompareRequest& request,
                     const OutputCheck& failed, const std::byte* data, bool may_be_rounding) {
  const Solution& solution = solved.solution();
  if (solution.follows() || solution.problem().instance().flops() > kMostHintedFlops ||
      solution.packing().input_bytes() > kMostHintedBytes)
    return "";
  HintFinder finder(solved, output, request, failed, data);
  std::string hint = finder.OtherAnswers();
  if (hint.empty()) hint = finder.OtherAttribute();
  if (hint.empty()) hint = finder.OtherNan();
  if (hint.empty() && may_be_rounding) hint = finder.OtherTraits();
  return hint;
}

}  // namespace assay
