#include "runner/worker/accuracy/compare.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runner/base/fault.h"

namespace assay {
namespace {

// Statistics need this many elements, and may be this many times their allowed deviation.
constexpr double kLeastElements = 16;
constexpr double kRmsLimit = 2;
constexpr double kRowRmsLimit = 3;
constexpr int64_t kLeastRow = 32;
// Leaves room for the rounding of floats.
constexpr double kClearly = 1 - 0x1p-16;

double Square(double value) { return value * value; }

double Rounded(const DType& dtype, double value) {
  alignas(8) std::array<std::byte, 8> packed = {};
  Encode(dtype, {&value, 1}, 0, packed.data());
  Decode(dtype, packed.data(), 0, {&value, 1});
  return value;
}

}  // namespace

// Errors in `squares` are in units of each element's allowed deviation.
struct Comparator::Tally {
  void AddMiss(const Miss& miss) {
    if (miss.ratio > 1) ++wrong;
    if (*on_miss) (*on_miss)(miss);
  }
  void KeepWorst(const Miss& element) {
    if (element.ratio > worst_ratio) worst = element;
    worst_ratio = std::max(worst_ratio, element.ratio);
  }
  void AddSquares(double elements, double sum) {
    row_count += elements;
    row_squares += sum;
  }
  void EndRow(bool judged) {
    if (judged && row_count >= kLeastRow) worst_row = std::max(worst_row, row_squares / row_count);
    count += std::exchange(row_count, 0);
    squares += std::exchange(row_squares, 0);
  }

  const std::function<void(const Miss&)>* on_miss;
  double least;
  Miss worst = {-1, 0, 0, 0, 0};
  double worst_ratio = -1;
  double worst_plain = -1;
  double derived_ratio = 0;
  double checked = 0;
  double wrong = 0;
  double count = 0;
  double squares = 0;
  double row_count = 0;
  double row_squares = 0;
  double worst_row = 0;
  ErrorSums sums = {};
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

void Comparator::AddDoubtful(int64_t index, double got, Tally& tally) const {
  const Allowance<double> allowed = limits_.At(index);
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
  tally.derived_ratio = std::max(tally.derived_ratio, derived_ratio);
  const Miss element = {index, got, expected,
                        std::isfinite(expected) && !comparable ? scale_ * allowed.limit : limit,
                        ratio};
  if (ratio > tally.least) tally.AddMiss(element);
  tally.KeepWorst(element);
  if (!comparable) return;
  const double size = std::abs(expected);
  ErrorSums own = {error, size,
                   std::min(kPerturbation * size - limit, size - limits_.Flushable(index))};
  if (benign_) {
    tally.widened = tally.widened || given > allowed.deviation;
    tally.AddSquares(1, Square(error / allowed.deviation));
    const double rounded = Rounded(*answer_.operand.dtype, expected);
    own.error_energy = Square(error);
    own.signal_energy = Square(size);
    own.scaled_signal_energy = Square(size / allowed.deviation);
    if (std::isfinite(rounded))
      own.bias = (got - rounded) / std::copysign(allowed.deviation, expected);
    own.allowed_bias = allowed.bias / allowed.deviation;
  }
  tally.sums.Add(own);
}

// Its figures are worked out again in doubles.
void Comparator::KeepWorstPlain(const PlainChunk& chunk, int64_t first, Tally& tally) const {
  if (chunk.largest_ratio <= tally.worst_plain) return;
  tally.worst_plain = chunk.largest_ratio;
  const int64_t i = std::ranges::find(chunk.ratio, chunk.largest_ratio) - chunk.ratio.begin();
  const double expected = answer_.values[first + i];
  const double limit = limits_.At(first + i).limit;
  const double ratio = std::min(std::abs(chunk.got[i] - expected) / limit, 1.0);
  tally.derived_ratio = std::max(tally.derived_ratio, ratio);
  tally.KeepWorst({first + i, chunk.got[i], expected, scale_ * limit, ratio / scale_});
}

void Comparator::AddChunk(const PlainChunk& chunk, int64_t first, int64_t count,
                          Tally& tally) const {
  KeepWorstPlain(chunk, first, tally);
  tally.checked += static_cast<double>(count);
  tally.sums.Add(chunk.sums);
  // Rows that are too short for statistics of their own need not be told apart.
  const bool by_row = benign_ && answer_.width >= kLeastRow;
  for (int64_t at = 0; at < count;) {
    const int64_t left = by_row ? answer_.width - (first + at) % answer_.width : count;
    const int64_t end = std::min(at + left, count);
    int64_t plain = end - at;
    for (int64_t i = at; !chunk.all_plain && i < end; ++i) {
      if (chunk.ratio[i] >= 0) continue;
      --plain;
      AddDoubtful(first + i, chunk.got[i], tally);
    }
    if (benign_) tally.AddSquares(plain, Sum(std::span(chunk.squares).subspan(at, end - at)));
    if (end == at + left) tally.EndRow(by_row);
    at = end;
  }
}

proto::OutputAccuracy Comparator::Compare(const std::byte* data,
                                          const std::function<void(const Miss&)>& on_miss,
                                          double least) const {
  const bool any_plain = answer_.ignored.empty() && atol_ == 0 && rtol_ == 0;
  const PlainRules rules = {limits_.InFloats(), benign_,
                            any_plain ? static_cast<float>(std::min(least, 1.0) * kClearly) : -1,
                            static_cast<float>(std::min(scale_, 1e30))};
  Tally tally = {&on_miss, least};
  PlainChunk chunk;
  for (const RowRange range : answer_.rows) {
    const int64_t end = range.end * answer_.width;
    for (int64_t first = range.begin * answer_.width; first < end; first += PlainChunk::kSize) {
      const int64_t count = std::min(PlainChunk::kSize, end - first);
      Decode(*answer_.operand.dtype, data, first, std::span(chunk.got).first(count));
      chunk.Find(rules, answer_, first, count);
      AddChunk(chunk, first, count, tally);
    }
  }
  return Summarise(tally);
}

proto::OutputAccuracy Comparator::Summarise(Tally& tally) const {
  const ErrorSums& sums = tally.sums;
  bool rejects_perturbed = sums.margin > 0;
  const Packing::Operand& operand = answer_.operand;
  proto::OutputAccuracy facts;
  facts.set_name(operand.declared->name());
  facts.set_dtype(operand.dtype->name);
  facts.set_elements(static_cast<double>(operand.elements));
  facts.set_checked(tally.checked);
  facts.set_wrong(tally.wrong);
  facts.set_error(std::max(tally.worst_ratio, 0.0));
  facts.set_max_abs_error(sums.max_abs_error);
  if (tally.worst.index >= 0) {
    proto::Element& worst = *facts.mutable_worst();
    while (worst.position_size() < operand.tensor->dims_size()) worst.add_position(0);
    for (int64_t axis = worst.position_size() - 1, rest = tally.worst.index; axis >= 0; --axis) {
      worst.set_position(axis, rest % operand.tensor->dims(axis));
      rest /= operand.tensor->dims(axis);
    }
    worst.set_got(tally.worst.got);
    worst.set_expected(tally.worst.expected);
    worst.set_limit(tally.worst.limit);
  }
  if (tally.count >= kLeastElements) {
    const double rms = std::sqrt(tally.squares / tally.count) / kRmsLimit;
    const double row_rms = std::sqrt(tally.worst_row) / kRowRmsLimit;
    const double bias = std::abs(sums.bias) / (sums.allowed_bias + 6 * std::sqrt(tally.count));
    tally.derived_ratio = std::max({tally.derived_ratio, rms, row_rms, bias});
    if (!tally.widened) {
      facts.set_rms_ratio(rms / scale_);
      facts.set_row_rms_ratio(row_rms / scale_);
      facts.set_bias_ratio(bias / scale_);
      rejects_perturbed = rejects_perturbed || sums.scaled_signal_energy / tally.count >
                                                   Square(kRmsLimit * scale_ / kPerturbation);
    }
  }
  facts.set_derived_ratio(tally.derived_ratio);
  facts.set_weak(sums.max_size > 0 && !rejects_perturbed);
  // The errors of one row may all come from one rounded sum, so a steady level needs many rows.
  const bool steady =
      tally.count >= 1024 && tally.count >= kLeastElements * static_cast<double>(answer_.width);
  if (steady && sums.signal_energy > 0) {
    facts.set_error_level(
        std::ldexp(std::sqrt(sums.error_energy / sums.signal_energy), operand.dtype->precision));
  }
  return facts;
}

}  // namespace assay
