#include "runner/accuracy/compare.h"

#include <array>

#include "runner/base/fault.h"

namespace assay {
namespace {

constexpr int64_t kChunk = 512;
// Statistics need this many elements, and may be this many times their allowed deviation.
constexpr double kLeastElements = 16;
constexpr double kRmsLimit = 2;
constexpr double kRowRmsLimit = 3;
// A case must reject a result that is off by this fraction.
constexpr double kPerturbation = 0.1;

using Chunk = std::array<double, kChunk>;

double Square(double value) { return value * value; }

}  // namespace

// Errors in `squares` and `bias` are in units of each element's allowed deviation.
struct Comparator::Sums {
  void AddMiss(const Miss& miss) {
    if (miss.ratio > 1) ++wrong;
    if (*on_miss) (*on_miss)(miss);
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
      rtol_(tolerance.rtol()) {}

void Comparator::AddChunk(const std::byte* data, int64_t first, int64_t count, Sums& sums) const {
  const DType& dtype = *answer_.operand.dtype;
  const auto size = static_cast<size_t>(count);
  Chunk got;
  Chunk rounded;
  std::array<Allowance, kChunk> allowed;
  Decode(dtype, data, first, {got.data(), size});
  for (int64_t i = 0; i < count; ++i) allowed[i] = limits_.At(first + i);
  if (benign_) {
    // Bias is measured from the correctly rounded answer, which has some of its own.
    Chunk packed;
    Encode(dtype, answer_.values.span().subspan(first, size), 0,
           reinterpret_cast<std::byte*>(packed.data()));
    Decode(dtype, reinterpret_cast<std::byte*>(packed.data()), 0, {rounded.data(), size});
  }

  const double flushable = dtype.floating() ? std::ldexp(4, dtype.min_exponent) : 0;
  const bool any_ignored = !answer_.ignored.empty();
  int64_t column = first % answer_.width;
  for (int64_t i = 0; i < count; ++i, ++column) {
    if (column == answer_.width) column = 0;
    if (column == 0) sums.EndRow();
    const double expected = answer_.values[first + i];
    const double error = std::abs(got[i] - expected);
    const bool bounded = std::isfinite(allowed[i].limit);
    if (!bounded && std::isfinite(expected) && error != 0 && !answer_.ignored.contains(first + i)) {
      throw Fault(proto::REFERENCE_ERROR,
                  "gave an error term that is not finite for element " + std::to_string(first + i));
    }
    const bool comparable = bounded && std::isfinite(error);
    const double derived = comparable ? allowed[i].limit : 0;
    const double given = comparable ? atol_ + rtol_ * std::abs(expected) : 0;
    const double limit = std::max(scale_ * derived, given);
    const double derived_ratio = comparable ? error / derived : HUGE_VAL;
    const bool doubtful = derived_ratio > 1 || got[i] == 0 || any_ignored;
    if (doubtful && error != 0 && limits_.Excuses(first + i, got[i])) continue;
    if (error == 0 && !comparable) continue;

    const double ratio = limit == derived ? derived_ratio : error / limit;
    sums.derived_ratio = std::max(sums.derived_ratio, derived_ratio);
    if (ratio > sums.least || ratio > sums.worst_ratio) {
      const Miss element = {
          first + i, got[i], expected,
          std::isfinite(expected) && !comparable ? scale_ * allowed[i].limit : limit, ratio};
      if (ratio > sums.least) sums.AddMiss(element);
      if (ratio > sums.worst_ratio) sums.worst = element;
      sums.worst_ratio = std::max(sums.worst_ratio, ratio);
    }
    if (!comparable) continue;
    sums.max_abs_error = std::max(sums.max_abs_error, error);
    sums.signal_energy += Square(expected);
    sums.error_energy += Square(error);
    if (kPerturbation * std::abs(expected) > limit && std::abs(expected) > flushable)
      sums.rejects_perturbed = true;
    if (!benign_) continue;
    sums.widened = sums.widened || given > allowed[i].deviation;
    const double per_deviation = 1 / allowed[i].deviation;
    sums.count += 1;
    sums.row_count += 1;
    sums.squares += Square(error * per_deviation);
    sums.row_squares += Square(error * per_deviation);
    sums.perturbed_squares += Square(kPerturbation * expected * per_deviation);
    if (std::isfinite(rounded[i]))
      sums.bias += (got[i] - rounded[i]) * std::copysign(per_deviation, expected);
    sums.allowed_bias += allowed[i].bias * per_deviation;
  }
  sums.checked += static_cast<double>(count);
}

// Without a reference, benign inputs still cannot give NaN, which is also what unwritten rows hold.
void Comparator::CheckUnsampled(const std::byte* data, Sums& sums) const {
  Chunk got;
  for (size_t gap = 1; gap < answer_.rows.size(); ++gap) {
    const int64_t end = answer_.rows[gap].begin * answer_.width;
    for (int64_t first = answer_.rows[gap - 1].end * answer_.width; first < end; first += kChunk) {
      const auto count = static_cast<size_t>(std::min(kChunk, end - first));
      Decode(*answer_.operand.dtype, data, first, {got.data(), count});
      for (size_t i = 0; i < count; ++i) {
        if (!std::isnan(got[i])) continue;
        const Miss miss = {first + static_cast<int64_t>(i), got[i], 0, HUGE_VAL, HUGE_VAL};
        if (sums.worst_ratio <= 1) sums.worst = miss;
        sums.worst_ratio = sums.derived_ratio = HUGE_VAL;
        sums.AddMiss(miss);
      }
    }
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
  if (benign_) CheckUnsampled(data, sums);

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
    worst.mutable_position()->Resize(operand.tensor->dims_size(), 0);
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
