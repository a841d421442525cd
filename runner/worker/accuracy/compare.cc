#include "runner/worker/accuracy/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "runner/base/fault.h"
#include "runner/worker/accuracy/plain.h"

namespace assay {
namespace {

double Square(double value) { return value * value; }

double ScaleOf(const proto::Tolerance& tolerance) {
  return tolerance.scale() > 0 ? tolerance.scale() : 1;
}

double Rounded(const DType& dtype, double value) {
  alignas(8) std::array<std::byte, 8> packed = {};
  Encode(dtype, {&value, 1}, 0, packed.data());
  Decode(dtype, packed.data(), 0, {&value, 1});
  return value;
}

// One comparison in progress. It reads the output, counts the wrong elements, keeps the worst one
// and writes the facts. Each kind of limits has a subclass that says how far off the elements are.
class Tally {
 public:
  struct Task {
    const Expected& expected;
    const proto::Tolerance& tolerance;
    MissHandler on_miss;
    double least;
  };

 protected:
  explicit Tally(const Task& task)
      : expected_(task.expected),
        tolerance_(task.tolerance),
        on_miss_(task.on_miss),
        least_(task.least) {}

  // Decodes elements [begin, end) into `chunk_.got`, and calls `add(first, count)` for each chunk.
  template <class Add>
  void ReadChunks(const std::byte* data, int64_t begin, int64_t end, const Add& add) {
    for (int64_t first = begin; first < end; first += PlainChunk::kSize) {
      const int64_t count = std::min(PlainChunk::kSize, end - first);
      Decode(*expected_.dtype, data, first, std::span(chunk_.got).first(count));
      checked_ += static_cast<double>(count);
      add(first, count);
    }
  }

  // Calls `add(index, got)` for every element.
  template <class Add>
  void ReadAll(const std::byte* data, const Add& add) {
    ReadChunks(data, 0, std::ssize(expected_.values), [&](int64_t first, int64_t count) {
      for (int64_t i = 0; i < count; ++i) add(first + i, chunk_.got[i]);
    });
  }

  void Report(const Miss& element) {
    if (element.ratio > 1) ++wrong_;
    if (element.ratio > least_ && on_miss_) on_miss_(element);
  }

  // The worst element is the first with the highest rank.
  void KeepWorst(const Miss& element, double rank) {
    if (!(rank > worst_rank_)) return;
    worst_ = element;
    worst_rank_ = rank;
  }

  proto::OutputAccuracy Facts(double max_abs_error) const {
    proto::OutputAccuracy facts;
    facts.set_name(expected_.name);
    facts.set_dtype(expected_.dtype->name);
    facts.set_elements(static_cast<double>(expected_.values.size()));
    facts.set_checked(checked_);
    facts.set_wrong(wrong_);
    facts.set_error(worst_.ratio);
    facts.set_max_abs_error(max_abs_error);
    if (worst_.index < 0) return facts;
    proto::Element& worst = *facts.mutable_worst();
    int64_t rest = worst_.index;
    for (size_t axis = expected_.dims.size(); axis-- > 0; rest /= expected_.dims[axis])
      worst.add_position(rest % expected_.dims[axis]);
    std::ranges::reverse(*worst.mutable_position());
    worst.set_got(worst_.got);
    worst.set_expected(worst_.expected);
    worst.set_limit(worst_.limit);
    return facts;
  }

  // A relative RMS error in units of the dtype's roundoff.
  double ErrorLevel(double relative) const {
    return std::ldexp(relative, expected_.dtype->precision);
  }

  const Expected& expected_;
  const proto::Tolerance& tolerance_;
  MissHandler on_miss_;
  double least_;
  PlainChunk chunk_;
  Miss worst_ = {-1, 0, 0, 0, 0};

 private:
  double worst_rank_ = -1;
  double checked_ = 0;
  double wrong_ = 0;
};

// Checks each element against its derived limit. For benign inputs it also checks the RMS error of
// the output and of each row, and the mean error. docs/accuracy.md derives these limits.
class DerivedTally : public Tally {
 public:
  DerivedTally(const Task& task, const DerivedLimits& limits)
      : Tally(task), limits_(limits), answer_(limits.answer()), scale_(ScaleOf(tolerance_)) {}

  proto::OutputAccuracy Compare(const std::byte* data) {
    const bool any_plain = answer_.ignored.empty() && !HasRivals() && !limits_.by_element() &&
                           tolerance_.atol() == 0 && tolerance_.rtol() == 0;
    const PlainRules rules = {limits_.InFloats(), limits_.benign(),
                              any_plain ? static_cast<float>(std::min(least_, 1.0) * kClearly) : -1,
                              static_cast<float>(most_deviations_ * kClearly),
                              static_cast<float>(std::min(scale_, 1e30))};
    for (const RowRange range : answer_.rows) {
      ReadChunks(data, range.begin * answer_.width, range.end * answer_.width,
                 [&](int64_t first, int64_t count) {
                   chunk_.Find(rules, answer_, first, count);
                   AddChunk(first, count);
                 });
    }
    return Summarise();
  }

 private:
  // Statistics are judged from this many elements of an output, or of a row.
  static constexpr double kLeastElements = 16;
  static constexpr int64_t kLeastRow = 32;
  // The RMS error of an output, and of a row, may be this many allowed deviations.
  static constexpr double kRmsLimit = 2;
  static constexpr double kRowRmsLimit = 3;
  // The mean error may exceed the allowed bias by this many standard errors.
  static constexpr double kBiasStandardErrors = 6;
  // The worst case of a sum of kLongSum terms is far above its usual error, and a few wrong
  // elements among many move no statistic. So one element may be off by only this many allowed
  // deviations. The limit on a row's RMS allows fewer than that in any row of up to 113 elements.
  static constexpr double kElementDeviations = 32;
  static constexpr int64_t kLongSum = 1024;
  // An error level is steady enough to compare between builds from this many elements.
  static constexpr double kSteadyElements = 1024;
  // The fast path passes errors up to this share of their limit, since its floats round.
  static constexpr double kClearly = 1 - 0x1p-16;

  // Another accepted answer may lie within an element's limit, and is no error for the statistics.
  bool HasRivals() const { return limits_.benign() && !answer_.alternatives.empty(); }

  // Deviations that were estimated or measured are not exact enough to judge one element by.
  double MostDeviations() const {
    const bool exact = !answer_.estimated && !limits_.by_element() && !limits_.rows_share_errors();
    return limits_.benign() && exact && answer_.terms >= kLongSum ? kElementDeviations : HUGE_VAL;
  }

  void AddChunk(int64_t first, int64_t count) {
    KeepWorstPlain(first);
    sums_.Add(chunk_.sums);
    // Rows that are too short for statistics of their own need not be told apart.
    const bool by_row =
        limits_.benign() && answer_.width >= kLeastRow && !limits_.rows_share_errors();
    for (int64_t at = 0; at < count;) {
      const int64_t left = by_row ? answer_.width - (first + at) % answer_.width : count;
      const int64_t end = std::min(at + left, count);
      int64_t plain = end - at;
      for (int64_t i = at; !chunk_.all_plain && i < end; ++i) {
        if (chunk_.ratio[i] >= 0) continue;
        --plain;
        AddDoubtful(first + i, chunk_.got[i]);
      }
      if (limits_.benign()) AddSquares(plain, Sum(std::span(chunk_.squares).subspan(at, end - at)));
      if (end == at + left) EndRow(by_row);
      at = end;
    }
  }

  // The figures of the worst element that the fast path passed are worked out again in doubles.
  void KeepWorstPlain(int64_t first) {
    if (chunk_.largest_ratio <= worst_plain_) return;
    worst_plain_ = chunk_.largest_ratio;
    const int64_t i = std::ranges::find(chunk_.ratio, chunk_.largest_ratio) - chunk_.ratio.begin();
    const double expected = answer_.values[first + i];
    const double limit = limits_.At(first + i).limit;
    const double ratio = std::min(std::abs(chunk_.got[i] - expected) / limit, 1.0);
    derived_ratio_ = std::max(derived_ratio_, ratio);
    KeepWorst({first + i, chunk_.got[i], expected, scale_ * limit, ratio / scale_}, ratio / scale_);
  }

  // Judges, in doubles, an element that the fast path did not pass.
  void AddDoubtful(int64_t index, double got) {
    Allowance<double> allowed = limits_.At(index);
    const double expected = answer_.values[index];
    const double error = std::abs(got - expected);
    const bool bounded = std::isfinite(allowed.limit);
    if (!bounded && std::isfinite(expected) && error != 0 && !answer_.ignored.contains(index)) {
      throw Fault(proto::REFERENCE_ERROR,
                  "gave an error term that is not finite for element " + std::to_string(index));
    }
    const bool comparable = bounded && std::isfinite(error);
    const double size = std::abs(expected);
    const bool widened = Widen(0, size, tolerance_) > allowed.deviation;
    if (comparable && !widened && error > most_deviations_ * allowed.deviation)
      allowed.limit = std::min(allowed.limit, most_deviations_ * allowed.deviation);
    const bool beyond = !comparable || error > allowed.limit;
    const bool open =
        answer_.ignored.contains(index) || (HasRivals() && answer_.alternatives.contains(index));
    if (error != 0 && (beyond || open) && Excuse(index, got)) return;
    if (error == 0 && !comparable) return;
    if (comparable && beyond) allowed = limits_.IfFlushed(index, got).value_or(allowed);

    const double derived = comparable ? allowed.limit : 0;
    const double limit = comparable ? Widen(derived, size, tolerance_) : 0;
    const double derived_ratio = comparable ? error / derived : HUGE_VAL;
    derived_ratio_ = std::max(derived_ratio_, derived_ratio);
    const Miss element = {index, got, expected,
                          std::isfinite(expected) && !comparable ? scale_ * allowed.limit : limit,
                          limit == derived ? derived_ratio : error / limit};
    Report(element);
    KeepWorst(element, element.ratio);
    if (!comparable) return;
    ErrorSums own = {error, size,
                     std::min(kPerturbation * size - limit, size - limits_.Flushable(index))};
    if (limits_.benign()) {
      widened_ = widened_ || widened;
      AddSquares(1, Square(error / allowed.deviation));
      const double rounded = Rounded(*expected_.dtype, expected);
      // Which way a tie went says nothing about a kernel's accuracy.
      own.error_energy =
          allowed.deviation < allowed.limit || !limits_.by_element() ? Square(error) : 0;
      own.signal_energy = Square(size);
      own.scaled_signal_energy = Square(size / allowed.deviation);
      if (std::isfinite(rounded))
        own.bias = (got - rounded) / std::copysign(allowed.deviation, expected);
      own.allowed_bias = allowed.bias / allowed.deviation;
    }
    sums_.Add(own);
  }

  // Returns whether the element is excused. Its distance from the reference is still reported.
  bool Excuse(int64_t index, double got) {
    const DerivedLimits::Excuse excuse = limits_.Excuses(index, got);
    if (excuse == DerivedLimits::Excuse::kNone) return false;
    const double expected = answer_.values[index];
    ErrorSums own;
    if (!answer_.ignored.contains(index))
      own.max_abs_error = FiniteOrZero(std::abs(got - expected));
    if (excuse == DerivedLimits::Excuse::kArithmetic)
      own.max_size = std::abs(FiniteOrZero(expected));
    sums_.Add(own);
    return true;
  }

  // `rejects_perturbed` is whether a floating-point result that is 10% off would fail.
  bool IsWeak(bool rejects_perturbed) const {
    const double size = sums_.max_size;
    if (expected_.dtype->floating()) return size > limits_.LeastCheckable() && !rejects_perturbed;
    // An integer's own limit is only as wide as its ties are.
    return size > 0 && Widen(0.5, size, tolerance_) >= std::max(1.0, kPerturbation * size);
  }

  void AddSquares(double elements, double sum) {
    row_count_ += elements;
    row_squares_ += sum;
  }

  void EndRow(bool judged) {
    if (judged && row_count_ >= kLeastRow)
      worst_row_ = std::max(worst_row_, row_squares_ / row_count_);
    count_ += std::exchange(row_count_, 0);
    squares_ += std::exchange(row_squares_, 0);
  }

  proto::OutputAccuracy Summarise() {
    proto::OutputAccuracy facts = Facts(sums_.max_abs_error);
    bool rejects_perturbed = sums_.margin > 0;
    if (count_ >= kLeastElements) {
      const double rms = std::sqrt(squares_ / count_) / kRmsLimit;
      const double row_rms = std::sqrt(worst_row_) / kRowRmsLimit;
      const double bias =
          std::abs(sums_.bias) / (sums_.allowed_bias + kBiasStandardErrors * std::sqrt(count_));
      derived_ratio_ = std::max({derived_ratio_, rms, row_rms, bias});
      if (!widened_) {
        facts.set_rms_ratio(rms / scale_);
        facts.set_row_rms_ratio(row_rms / scale_);
        facts.set_bias_ratio(bias / scale_);
        rejects_perturbed = rejects_perturbed || sums_.scaled_signal_energy / count_ >
                                                     Square(kRmsLimit * scale_ / kPerturbation);
      }
    }
    facts.set_derived_ratio(derived_ratio_);
    facts.set_weak(IsWeak(rejects_perturbed));
    // The errors of one row may all come from one rounded sum, so a steady level needs many rows.
    const bool steady =
        count_ >= kSteadyElements && count_ >= kLeastElements * static_cast<double>(answer_.width);
    if (steady && sums_.signal_energy > 0)
      facts.set_error_level(ErrorLevel(std::sqrt(sums_.error_energy / sums_.signal_energy)));
    return facts;
  }

  const DerivedLimits& limits_;
  const Answer& answer_;
  double scale_;
  double most_deviations_ = MostDeviations();
  ErrorSums sums_ = {};
  double worst_plain_ = -1;
  double derived_ratio_ = 0;  // The largest ratio, had no tolerance entry applied.
  bool widened_ = false;      // An atol or rtol applies, and those say nothing about statistics.
  // Sums of squared errors, each in units of its element's allowed deviation, and their counts.
  double squares_ = 0;
  double count_ = 0;
  double row_squares_ = 0;
  double row_count_ = 0;
  double worst_row_ = 0;
};

class StoredTally : public Tally {
 public:
  StoredTally(const Task& task, StoredLimits limits) : Tally(task), stored_(limits.bytes) {
    for (const double value : expected_.values)
      largest_ = std::max(largest_, std::abs(FiniteOrZero(value)));
  }

  proto::OutputAccuracy Compare(const std::byte* data) {
    const DType& dtype = *expected_.dtype;
    double max_abs_error = 0;
    ReadAll(data, [&](int64_t index, double got) {
      const double expected = expected_.values[index];
      const size_t at = dtype.Bytes(index);
      if (std::memcmp(stored_ + at, data + at, dtype.Bytes(1)) == 0) return;
      if (std::isnan(got) && std::isnan(expected)) return;
      const double size = std::abs(FiniteOrZero(expected));
      const double limit = dtype.floating() ? Widen(LimitAt(size), size, tolerance_) : 0;
      const double error = std::abs(got - expected);
      const Miss element = {index, got, expected, limit,
                            std::isnan(error / limit) ? HUGE_VAL : error / limit};
      max_abs_error = std::max(max_abs_error, FiniteOrZero(error));
      Report(element);
      if (element.ratio > 0) KeepWorst(element, element.ratio);
    });
    proto::OutputAccuracy facts = Facts(max_abs_error);
    const double widening = worst_.limit / LimitAt(std::abs(FiniteOrZero(worst_.expected)));
    facts.set_derived_ratio(worst_.ratio * std::max(widening, 1.0));
    return facts;
  }

 private:
  static constexpr double kOnnxAtol = 1e-7;
  static constexpr double kOnnxRtol = 1e-3;
  static constexpr double kRoundingsOfLargest = 4;

  double LimitAt(double size) const {
    return kOnnxAtol + kOnnxRtol * size +
           std::ldexp(kRoundingsOfLargest * largest_, -expected_.dtype->precision);
  }

  const std::byte* stored_;
  double largest_ = 0;
};

// No element has a limit of its own, so one counts as wrong only if it is not finite, and the worst
// is the one that is furthest off.
class RmsTally : public Tally {
 public:
  RmsTally(const Task& task, RmsLimit limit)
      : Tally(task), given_(limit), limit_(Widen(limit.error, limit.signal, tolerance_)) {}

  proto::OutputAccuracy Compare(const std::byte* data) {
    ReadAll(data, [&](int64_t index, double got) { Add(index, got); });
    proto::OutputAccuracy facts = Facts(max_abs_error_);
    const double rms = InfiniteIfNan(Rms());
    const double ratio = rms == 0 ? 0 : rms / limit_;
    facts.set_rms_ratio(ratio);
    facts.set_error(ratio);
    facts.set_derived_ratio(given_.error > 0 ? ratio * limit_ / given_.error : ratio);
    if (count_ >= kSteadyElements && given_.signal > 0)
      facts.set_error_level(ErrorLevel(rms / given_.signal));
    return facts;
  }

  void Add(int64_t index, double got) {
    const double expected = expected_.values[index];
    if (!std::isfinite(expected)) return;
    squares_ += Square(got - expected);
    ++count_;
    const double error = InfiniteIfNan(std::abs(got - expected));
    const Miss element = {index, got, expected, limit_, std::isinf(error) ? HUGE_VAL : 0};
    max_abs_error_ = std::max(max_abs_error_, error);
    Report(element);
    KeepWorst(element, error);
  }

  // NaN if an element was.
  double Rms() const { return std::sqrt(squares_ / std::max(count_, 1.0)); }

 private:
  // An error level is steady enough to compare between builds from this many elements.
  static constexpr double kSteadyElements = 512;

  static double InfiniteIfNan(double error) { return std::isnan(error) ? HUGE_VAL : error; }

  RmsLimit given_;
  double limit_;
  double squares_ = 0;
  double count_ = 0;
  double max_abs_error_ = 0;
};

}  // namespace

Comparator::Comparator(Expected expected, const Limits& limits, proto::Tolerance tolerance)
    : expected_(std::move(expected)), limits_(limits), tolerance_(std::move(tolerance)) {}

Comparator::Comparator(const DerivedLimits& limits, const proto::Tolerance& tolerance)
    : Comparator({limits.answer().operand.declared->name(), limits.answer().operand.dtype,
                  DimsOf(*limits.answer().operand.tensor), limits.answer().values.span()},
                 limits, tolerance) {}

proto::OutputAccuracy Comparator::Compare(const std::byte* data, const MissHandler& on_miss,
                                          double least) const {
  const Tally::Task task = {expected_, tolerance_, on_miss, least};
  if (const auto* derived = std::get_if<DerivedLimits>(&limits_))
    return DerivedTally(task, *derived).Compare(data);
  if (const auto* stored = std::get_if<StoredLimits>(&limits_))
    return StoredTally(task, *stored).Compare(data);
  return RmsTally(task, std::get<RmsLimit>(limits_)).Compare(data);
}

double WorstRatio(const proto::OutputAccuracy& facts) {
  return std::max({facts.error(), facts.rms_ratio(), facts.row_rms_ratio(), facts.bias_ratio(),
                   facts.ceiling_ratio()});
}

double Widen(double limit, double size, const proto::Tolerance& tolerance) {
  return std::max(limit * ScaleOf(tolerance), tolerance.atol() + tolerance.rtol() * size);
}

std::string CompareTimedSamples(const proto::ModelFacts& checked, const proto::ModelFacts& got,
                                double share) {
  for (int i = 0; i < checked.samples_size(); ++i) {
    const proto::OutputSample& sample = checked.samples(i);
    // An element that was not finite counts as a zero on both sides.
    std::vector<double> values;
    double signals = 0;
    for (const double value : sample.values())
      signals += Square(values.emplace_back(FiniteOrZero(value)));
    const double signal = std::sqrt(signals / std::max(sample.values_size(), 1));
    // Each of the two runs may be off by the checked run's limit.
    const double limit = std::max(2 * sample.limit(), share * signal);

    const Expected expected = {sample.name(), &GetDType("f32"), {}, values};
    RmsTally tally({expected, proto::Tolerance::default_instance(), {}, 1}, {limit, signal});
    for (int k = 0; k < sample.values_size(); ++k)
      tally.Add(k, std::isfinite(sample.values(k)) ? got.samples(i).values(k) : 0);
    if (tally.Rms() <= limit) continue;
    return fmt::format(
        "{} differs from the output that was checked by an RMS of {:.3g}, and the limit is {:.3g}",
        sample.name(), tally.Rms(), limit);
  }
  return "";
}

}  // namespace assay
