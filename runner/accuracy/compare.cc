#include "runner/accuracy/compare.h"

#include <array>

#include "runner/accuracy/lanes.h"
#include "runner/base/fault.h"

namespace assay {
namespace {

constexpr int64_t kChunk = 128;
// Statistics need this many elements, and may be this many times their allowed deviation.
constexpr double kLeastElements = 16;
constexpr double kRmsLimit = 2;
constexpr double kRowRmsLimit = 3;
// A case must reject a result that is off by this fraction.
constexpr double kPerturbation = 0.1;

struct alignas(64) Chunk : std::array<double, kChunk> {};

double Square(double value) { return value * value; }

}  // namespace

// Errors in `squares` and `bias` are in units of each element's allowed deviation.
struct Comparator::Sums {
  void AddMiss(const Miss& miss) {
    if (miss.ratio > 1) ++wrong;
    if (*on_miss) (*on_miss)(miss);
  }
  void KeepWorst(const Miss& element) {
    if (element.ratio > worst_ratio) worst = element;
    worst_ratio = std::max(worst_ratio, element.ratio);
  }
  void EndRow() {
    if (row_count >= 2 * kLeastElements) worst_row = std::max(worst_row, row_squares / row_count);
    row_squares = row_count = 0;
  }

  const std::function<void(const Miss&)>* on_miss;
  double least;
  Miss worst = {-1, 0, 0, 0, 0};
  double worst_ratio = -1;
  double derived_ratio = 0;
  double max_abs_error = 0;
  double checked = 0;
  double wrong = 0;
  double count = 0;
  double squares = 0;
  double row_count = 0;
  double row_squares = 0;
  double worst_row = 0;
  double bias = 0;
  double allowed_bias = 0;
  double error_energy = 0;
  double signal_energy = 0;
  double perturbed_squares = 0;
  bool rejects_perturbed = false;
  bool widened = false;  // By atol or rtol, which say nothing about statistics.
};

double WorstRatio(const proto::OutputAccuracy& facts) {
  return std::max({facts.error(), facts.rms_ratio(), facts.row_rms_ratio(), facts.bias_ratio()});
}

Comparator::Comparator(const Solution& solution, const Answer& answer, const proto::Traits& traits,
                       const proto::Tolerance& tolerance)
    : answer_(answer),
      limits_(solution, answer, traits),
      benign_(solution.benign() && answer.operand.dtype->floating()),
      scale_(tolerance.scale() > 0 ? tolerance.scale() : 1),
      atol_(tolerance.atol()),
      rtol_(tolerance.rtol()),
      flushable_(answer.operand.dtype->floating()
                     ? std::ldexp(4, answer.operand.dtype->min_exponent)
                     : 0) {}

// What each element of a chunk adds to the sums. It adds zeros if it is not plain.
struct Comparator::Terms {
  Chunk got;
  Chunk rounded;  // The reference, in the output's type.
  Chunk plain;    // 1 or 0.
  Chunk ratio;
  Chunk error;
  Chunk signal;
  Chunk margin;  // Positive where a perturbed result would be rejected.
  // These are for benign inputs, in units of the allowed deviation.
  Chunk counted;
  Chunk scaled_error;
  Chunk scaled_signal;
  Chunk bias;
  Chunk allowed_bias;
};

// Nearly all elements are plain: finite, within their limit, and in need of no excuse. These loops
// have no branch and no sum, so that they are vectorised, and are short, so that their turns
// overlap.
template <bool kBenign>
void Comparator::FindTerms(int64_t first, int64_t count, double least,
                           Terms& __restrict terms) const {
  const Limits limits = limits_;
  const double* values = answer_.values.data() + first;
  const double* magnitude = answer_.magnitude.data() + first;
  const double* sensitivity = answer_.sensitivity.data() + first;
  const double* staged = answer_.staged.data() + first;
  const double flushable = flushable_;
  const double scale = scale_;
  const double most =
      answer_.ignored.empty() && atol_ == 0 && rtol_ == 0 ? std::min(least, 1.0) : -1;
  const auto allowed = [&](int64_t i) {
    return limits.For(std::abs(values[i]), magnitude[i], sensitivity[i], staged[i]);
  };
  Chunk limit;
  for (int64_t i = 0; i < count; ++i) limit[i] = allowed(i).limit;
  for (int64_t i = 0; i < count; ++i) {
    const double size = std::abs(values[i]);
    const double got = terms.got[i];
    const double error = std::abs(got - values[i]);
    const double ratio = error / limit[i];
    // One comparison, as several would keep g++ from vectorising. A limit that is not finite makes
    // it NaN, and a zero in place of any other value makes it huge.
    const double zeroed = (got == 0 ? error : 0) * 1e300 * 1e300;
    const bool plain = ratio + 0 * limit[i] + zeroed <= most;
    terms.plain[i] = plain ? 1 : 0;
    terms.ratio[i] = plain ? ratio : 0;
    terms.error[i] = plain ? error : 0;
    terms.signal[i] = plain ? size : 0;
    const double margin = Min(kPerturbation * size - scale * limit[i], size - flushable);
    terms.margin[i] = plain ? margin : 0;
  }
  if constexpr (!kBenign) return;
  Chunk variance;
  Chunk arithmetic;
  Chunk allowed_bias;
  Chunk per_deviation;
  for (int64_t i = 0; i < count; ++i) {
    const SquaredAllowance squared = allowed(i);
    variance[i] = squared.variance;
    arithmetic[i] = squared.arithmetic_variance;
    allowed_bias[i] = squared.rounding_bias;
  }
  for (int64_t i = 0; i < count; ++i) {
    const SquaredAllowance squared = {0, variance[i], arithmetic[i], allowed_bias[i]};
    per_deviation[i] = 1 / squared.deviation();
    allowed_bias[i] = squared.bias();
  }
  for (int64_t i = 0; i < count; ++i) {
    const bool plain = terms.plain[i] != 0;
    const double per = per_deviation[i];
    const double bias = (terms.got[i] - terms.rounded[i]) * std::copysign(per, values[i]);
    const double finite_bias = std::abs(terms.rounded[i]) < HUGE_VAL ? bias : 0;
    const double scaled_error = terms.error[i] * per;
    const double scaled_signal = terms.signal[i] * per;
    const double scaled_allowance = allowed_bias[i] * per;
    terms.counted[i] = terms.plain[i];
    terms.scaled_error[i] = plain ? scaled_error : 0;
    terms.scaled_signal[i] = plain ? scaled_signal : 0;
    terms.bias[i] = plain ? finite_bias : 0;
    terms.allowed_bias[i] = plain ? scaled_allowance : 0;
  }
}

void Comparator::AddDoubtful(int64_t index, int64_t i, Terms& terms, Sums& sums) const {
  const Allowance allowed = limits_.At(index);
  const double got = terms.got[i];
  const double expected = answer_.values[index];
  const double error = std::abs(got - expected);
  const bool bounded = std::isfinite(allowed.limit);
  if (!bounded && std::isfinite(expected) && error != 0 && !answer_.ignored.contains(index)) {
    throw Fault(proto::REFERENCE_ERROR,
                "gave an error term that is not finite for element " + std::to_string(index));
  }
  const bool comparable = bounded && std::isfinite(error);
  const double derived = comparable ? allowed.limit : 0;
  const double given = comparable ? atol_ + rtol_ * std::abs(expected) : 0;
  const double limit = std::max(scale_ * derived, given);
  const double derived_ratio = comparable ? error / derived : HUGE_VAL;
  const bool doubtful = derived_ratio > 1 || got == 0 || !answer_.ignored.empty();
  if (doubtful && error != 0 && limits_.Excuses(index, got)) return;
  if (error == 0 && !comparable) return;

  const double ratio = limit == derived ? derived_ratio : error / limit;
  sums.derived_ratio = std::max(sums.derived_ratio, derived_ratio);
  const Miss element = {index, got, expected,
                        std::isfinite(expected) && !comparable ? scale_ * allowed.limit : limit,
                        ratio};
  if (ratio > sums.least) sums.AddMiss(element);
  sums.KeepWorst(element);
  if (!comparable) return;
  const double size = std::abs(expected);
  terms.error[i] = error;
  terms.signal[i] = size;
  terms.margin[i] = std::min(kPerturbation * size - limit, size - flushable_);
  if (!benign_) return;
  sums.widened = sums.widened || given > allowed.deviation;
  const double per_deviation = 1 / allowed.deviation;
  terms.counted[i] = 1;
  terms.scaled_error[i] = error * per_deviation;
  terms.scaled_signal[i] = size * per_deviation;
  if (std::isfinite(terms.rounded[i]))
    terms.bias[i] = (got - terms.rounded[i]) * std::copysign(per_deviation, expected);
  terms.allowed_bias[i] = allowed.bias * per_deviation;
}

void Comparator::AddChunk(const std::byte* data, int64_t first, int64_t count, Sums& sums) const {
  const DType& dtype = *answer_.operand.dtype;
  const auto size = static_cast<size_t>(count);
  Terms terms;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const auto all = [&](Chunk& chunk) { return std::span(chunk.data(), size); };
  Decode(dtype, data, first, all(terms.got));
  if (benign_) {
    // Bias is measured from the correctly rounded answer, which has some of its own.
    auto* packed = reinterpret_cast<std::byte*>(terms.plain.data());
    Encode(dtype, answer_.values.span().subspan(first, size), 0, packed);
    Decode(dtype, packed, 0, all(terms.rounded));
    FindTerms<true>(first, count, sums.least, terms);
  } else {
    FindTerms<false>(first, count, sums.least, terms);
  }

  const double largest = Largest(all(terms.ratio));
  sums.derived_ratio = std::max(sums.derived_ratio, largest);
  for (int64_t i = 0; i < count && largest / scale_ > sums.worst_ratio; ++i) {
    if (terms.ratio[i] != largest || terms.plain[i] == 0) continue;
    sums.KeepWorst({first + i, terms.got[i], answer_.values[first + i],
                    scale_ * limits_.At(first + i).limit, largest / scale_});
  }
  if (Sum(all(terms.plain)) < static_cast<double>(count)) {
    for (int64_t i = 0; i < count; ++i) {
      if (terms.plain[i] == 0) AddDoubtful(first + i, i, terms, sums);
    }
  }
  sums.checked += static_cast<double>(count);
  sums.max_abs_error = std::max(sums.max_abs_error, Largest(all(terms.error)));
  sums.signal_energy += SumOfSquares(all(terms.signal));
  sums.rejects_perturbed = sums.rejects_perturbed || Largest(all(terms.margin)) > 0;
  if (!benign_) return;

  sums.error_energy += SumOfSquares(all(terms.error));
  sums.perturbed_squares += Square(kPerturbation) * SumOfSquares(all(terms.scaled_signal));
  sums.bias += Sum(all(terms.bias));
  sums.allowed_bias += Sum(all(terms.allowed_bias));
  // Rows that are too short for statistics of their own need not be told apart.
  const int64_t width = static_cast<double>(answer_.width) < 2 * kLeastElements ? 0 : answer_.width;
  for (int64_t at = 0; at < count;) {
    const int64_t column = width == 0 ? 0 : (first + at) % width;
    const int64_t length = width == 0 ? count : std::min(width - column, count - at);
    const double counted = Sum(all(terms.counted).subspan(at, length));
    const double squares = SumOfSquares(all(terms.scaled_error).subspan(at, length));
    sums.count += counted;
    sums.squares += squares;
    at += length;
    if (width == 0) continue;
    if (column == 0) sums.EndRow();
    sums.row_count += counted;
    sums.row_squares += squares;
  }
}

proto::OutputAccuracy Comparator::Compare(const std::byte* data,
                                          const std::function<void(const Miss&)>& on_miss,
                                          double least) const {
  Sums sums = {&on_miss, least};
  for (const RowRange range : answer_.rows) {
    const int64_t end = range.end * answer_.width;
    for (int64_t first = range.begin * answer_.width; first < end; first += kChunk) {
      AddChunk(data, first, std::min(kChunk, end - first), sums);
    }
  }
  sums.EndRow();

  const Packing::Operand& operand = answer_.operand;
  proto::OutputAccuracy facts;
  facts.set_name(operand.declared->name());
  facts.set_dtype(operand.dtype->name);
  facts.set_elements(static_cast<double>(operand.elements));
  facts.set_checked(sums.checked);
  facts.set_wrong(sums.wrong);
  facts.set_error(std::max(sums.worst_ratio, 0.0));
  facts.set_max_abs_error(sums.max_abs_error);
  if (sums.worst.index >= 0) {
    proto::Element& worst = *facts.mutable_worst();
    while (worst.position_size() < operand.tensor->dims_size()) worst.add_position(0);
    for (int64_t axis = worst.position_size() - 1, rest = sums.worst.index; axis >= 0; --axis) {
      worst.set_position(axis, rest % operand.tensor->dims(axis));
      rest /= operand.tensor->dims(axis);
    }
    worst.set_got(sums.worst.got);
    worst.set_expected(sums.worst.expected);
    worst.set_limit(sums.worst.limit);
  }
  if (sums.count >= kLeastElements) {
    const double rms = std::sqrt(sums.squares / sums.count) / kRmsLimit;
    const double row_rms = std::sqrt(sums.worst_row) / kRowRmsLimit;
    const double bias = std::abs(sums.bias) / (sums.allowed_bias + 6 * std::sqrt(sums.count));
    sums.derived_ratio = std::max({sums.derived_ratio, rms, row_rms, bias});
    if (!sums.widened) {
      facts.set_rms_ratio(rms / scale_);
      facts.set_row_rms_ratio(row_rms / scale_);
      facts.set_bias_ratio(bias / scale_);
      sums.rejects_perturbed = sums.rejects_perturbed ||
                               sums.perturbed_squares / sums.count > Square(kRmsLimit * scale_);
    }
  }
  facts.set_derived_ratio(sums.derived_ratio);
  facts.set_weak(sums.signal_energy > 0 && !sums.rejects_perturbed);
  // The errors of one row may all come from one rounded sum, so a steady level needs many rows.
  const bool steady =
      sums.count >= 1024 && sums.count >= kLeastElements * static_cast<double>(answer_.width);
  if (steady && sums.signal_energy > 0) {
    facts.set_error_level(
        std::ldexp(std::sqrt(sums.error_energy / sums.signal_energy), operand.dtype->precision));
  }
  return facts;
}

}  // namespace assay
