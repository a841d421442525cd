#include "runner/worker/accuracy/plain.h"

#include <algorithm>
#include <cstring>

namespace assay {
namespace {

using Wide [[gnu::vector_size(kLanes * sizeof(double))]] = double;

// Squares of sizes between these, and of their errors, are normal floats.
constexpr float kLeastSize = 0x1p-30F;
constexpr float kGreatestSize = 0x1p50F;
constexpr float kLeastDeviation = 0x1p-30F;

[[gnu::always_inline]] inline Floats Narrow(const double* from) {
  Wide wide;
  std::memcpy(&wide, from, sizeof wide);
  return __builtin_convertvector(wide, Floats);
}

[[gnu::always_inline]] inline Floats NarrowDifference(const double* from, const double* less) {
  Wide a;
  Wide b;
  std::memcpy(&a, from, sizeof a);
  std::memcpy(&b, less, sizeof b);
  return __builtin_convertvector(a - b, Floats);
}

// One vector of elements, with what each pass has found out about them. The work is split into
// short loops because the CPU can overlap their iterations, as it cannot those of one long loop.
struct Group {
  Sizes<Floats> of;
  Floats value;
  Floats got;
  Floats error;
  Floats limit;
  Floats per_limit;
  Mask plain;
  Floats deviation;
  Floats allowed_bias;
};

void Load(const Answer& answer, int64_t first, const double* got, std::span<Group> groups) {
  const double* values = answer.values.data() + first;
  const double* magnitude = answer.magnitude.data() + first;
  const double* sensitivity = answer.sensitivity.data() + first;
  const double* staged = answer.staged.data() + first;
  const double* typical_staged = answer.TypicalStaged().data() + first;
  for (int64_t at = 0; Group & group : groups) {
    group.value = Narrow(values + at);
    group.of = {Abs(group.value), Narrow(magnitude + at), Narrow(sensitivity + at),
                Narrow(staged + at), Narrow(typical_staged + at)};
    group.got = Narrow(got + at);
    group.error = Abs(NarrowDifference(got + at, values + at));
    at += kLanes;
  }
}

// Marks the plain elements and returns ErrorSums::margin. `rules` is passed by value, so that the
// compiler knows that no store changes it.
double MarkPlain(const PlainRules rules, const Answer& answer, int64_t first,
                 std::span<Group> groups) {
  const LimitFormula<float>& formula = rules.formula;
  // The next chunk arrives from memory during these two passes.
  int64_t next = first + PlainChunk::kSize;
  for (Group& group : groups) {
    __builtin_prefetch(answer.values.data() + next);
    __builtin_prefetch(answer.magnitude.data() + next);
    next += kLanes;
    group.limit = formula.Limit(group.of);
  }
  next = first + PlainChunk::kSize;
  Floats margin = {};
  for (Group& group : groups) {
    __builtin_prefetch(answer.sensitivity.data() + next);
    __builtin_prefetch(answer.staged.data() + next);
    next += kLanes;
    const Floats limit = group.limit;
    group.per_limit = 1 / limit;
    // A NaN fails each of these.
    group.plain = (group.error <= rules.most_ratio * limit) & (limit < 0x1p120F);
    const Floats perturbed = static_cast<float>(kPerturbation) * group.of.size;
    margin =
        Max(margin, Where(group.plain, Min(perturbed - rules.scale * limit,
                                           group.of.size - formula.Flushable(group.of.staged))));
  }
  return Largest(margin);
}

// Elements whose squares floats cannot hold cease to be plain.
void AddStatistics(const PlainRules rules, const DType& dtype, std::span<Group> groups,
                   std::span<float> squares, ErrorSums& sums) {
  const LimitFormula<float>& formula = rules.formula;
  const float greatest = std::min(kGreatestSize, static_cast<float>(dtype.highest));
  for (Group& group : groups) {
    const Allowance<Floats> relative = formula.Relative(group.of, group.per_limit);
    group.deviation = relative.deviation;
    group.allowed_bias = relative.bias;
  }
  // Adding this many spacings and taking them away rounds a float as the output's type does.
  const float spacings = dtype.precision < 24 ? 0x1.8p23F : 0;
  Floats error_energy = {};
  Floats signal_energy = {};
  Floats scaled_signal_energy = {};
  Floats bias = {};
  Floats allowed_bias = {};
  for (int64_t at = 0; Group & group : groups) {
    const Floats size = group.of.size;
    const Floats per_relative = 1 / group.deviation;
    const Floats per = group.per_limit * per_relative;
    const Mask plain = group.plain & (size <= greatest) & ((size >= kLeastSize) | (size == 0)) &
                       (group.deviation >= kLeastDeviation) &
                       (group.error * per <= rules.most_deviations);
    group.plain = plain;
    // Bias is measured from the correctly rounded answer, which has some of its own.
    const Floats rounder = formula.Spacing(size) * spacings;
    const Floats rounded = group.value + rounder - rounder;
    const auto square = [&](Floats x) { return Where(plain, x * x); };
    error_energy += square(group.error);
    signal_energy += square(size);
    scaled_signal_energy += square(size * per);
    bias += Where(plain, TimesSign((group.got - rounded) * per, group.value));
    allowed_bias += Where(plain, group.allowed_bias * per_relative);
    const Floats scaled = square(group.error * per);
    std::memcpy(&squares[at], &scaled, sizeof scaled);
    at += kLanes;
  }
  sums.error_energy = Sum(error_energy);
  sums.signal_energy = Sum(signal_energy);
  sums.scaled_signal_energy = Sum(scaled_signal_energy);
  sums.bias = Sum(bias);
  sums.allowed_bias = Sum(allowed_bias);
}

}  // namespace

void ErrorSums::Add(const ErrorSums& other) {
  max_abs_error = std::max(max_abs_error, other.max_abs_error);
  max_size = std::max(max_size, other.max_size);
  margin = std::max(margin, other.margin);
  error_energy += other.error_energy;
  signal_energy += other.signal_energy;
  scaled_signal_energy += other.scaled_signal_energy;
  bias += other.bias;
  allowed_bias += other.allowed_bias;
}

void PlainChunk::Find(const PlainRules& rules, const Answer& answer, int64_t first, int64_t count) {
  std::array<Group, kSize / kLanes> storage;
  const std::span<Group> groups = std::span(storage).first(count / kLanes);
  Load(answer, first, got.data(), groups);
  sums = {.margin = MarkPlain(rules, answer, first, groups)};
  if (rules.benign) AddStatistics(rules, *answer.operand.dtype, groups, squares, sums);

  Floats max_error = {};
  Floats max_size = {};
  Floats max_ratio = -1 - Floats{};
  Floats min_ratio = {};
  for (int64_t at = 0; const Group& group : groups) {
    const Floats ratios = group.plain ? group.error * group.per_limit : -1 - Floats{};
    std::memcpy(&ratio[at], &ratios, sizeof ratios);
    max_ratio = Max(max_ratio, ratios);
    min_ratio = Min(min_ratio, ratios);
    max_error = Max(max_error, Where(group.plain, group.error));
    max_size = Max(max_size, Where(group.plain, group.of.size));
    at += kLanes;
  }
  sums.max_abs_error = Largest(max_error);
  sums.max_size = Largest(max_size);
  largest_ratio = Largest(max_ratio);
  all_plain = count % kLanes == 0 && Sum(min_ratio) == 0;
  for (int64_t i = count / kLanes * kLanes; i < count; ++i) {
    ratio[i] = -1;
    squares[i] = 0;
  }
}

}  // namespace assay
