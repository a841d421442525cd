#include "runner/worker/accuracy/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "runner/base/text.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {
namespace {

// The range of rows, of columns or of one axis that holds wrong elements.
struct Extent {
  void Add(int64_t index) {
    low = std::min(low, index);
    high = std::max(high, index);
  }
  // A few scattered errors always leave some edge clear, so they are no pattern.
  bool IsPattern(int64_t size, double misses) const {
    const int64_t span = high - low + 1;
    return span < size && (2 * span <= size || misses >= 4.0 * static_cast<double>(size)) &&
           (span == 1 || misses >= 8);
  }
  std::string DescribeAxis(int64_t size, const std::string& name, double misses) const {
    if (!IsPattern(size, misses)) return "";
    return fmt::format("only at {} {}{}{}", name, low,
                       high > low ? fmt::format(" to {}", high) : "",
                       high == size - 1 ? ", the last" : "");
  }
  std::string Describe(int64_t size, const std::string& noun, double misses) const {
    if (!IsPattern(size, misses)) return "";
    const int64_t span = high - low + 1;
    const std::string many = span == 1 ? noun : Count(span, noun);
    if (high == size - 1) return "only in the last " + many;
    if (low == 0) return "only in the first " + many;
    return span == 1 ? fmt::format("only in {} {}", noun, low)
                     : fmt::format("only in {}s {} to {}", noun, low, high);
  }

  int64_t low = INT64_MAX;
  int64_t high = -1;
};

// What the wrong elements of an output are like.
struct MissCounts {
  Extent rows;
  Extent columns;
  std::vector<Extent> axes;  // Empty unless they have names.
  double poisoned = 0;
  double follows_poison = 0;
  double nans = 0;
  double infinities = 0;
  double lost_nans = 0;
  double zeros = 0;
  double finite = 0;
  double got_got = 0;  // Sums of products over the finite misses.
  double got_expected = 0;
  double expected_expected = 0;
};

bool HoldsPoison(const RunOutput& output, const DType& dtype, int64_t index) {
  const std::byte* element = output.data + index * dtype.abi.bits / 8;
  return std::all_of(element, element + dtype.Bytes(1),
                     [&](std::byte byte) { return byte == PoisonOfRun(output.run); });
}

void Add(const Miss& miss, const Answer& answer, std::span<const RunOutput> runs,
         MissCounts& counts) {
  const DType& dtype = *answer.operand.dtype;
  counts.rows.Add(miss.index / answer.width);
  counts.columns.Add(miss.index % answer.width);
  const std::span<const int64_t> dims = DimsOf(*answer.operand.tensor);
  int64_t rest = miss.index;
  for (size_t axis = counts.axes.size(); axis-- > 0; rest /= dims[axis])
    counts.axes[axis].Add(rest % dims[axis]);
  const auto poisoned = [&](const RunOutput& run) { return HoldsPoison(run, dtype, miss.index); };
  if (std::ranges::all_of(runs, poisoned)) ++counts.poisoned;
  double second = miss.got;
  if (runs.size() > 1) Decode(dtype, runs[1].data, miss.index, {&second, 1});
  if (std::isnan(miss.got) && !std::isnan(second)) ++counts.follows_poison;
  if (std::isnan(miss.got)) ++counts.nans;
  if (std::isinf(miss.got)) ++counts.infinities;
  if (std::isnan(miss.expected)) ++counts.lost_nans;
  if (miss.got == 0) ++counts.zeros;
  if (!std::isfinite(miss.got) || !std::isfinite(miss.expected)) return;
  ++counts.finite;
  counts.got_got += miss.got * miss.got;
  counts.got_expected += miss.got * miss.expected;
  counts.expected_expected += miss.expected * miss.expected;
}

std::string DescribeValues(const MissCounts& counts, double wrong, const DType& dtype) {
  if (counts.poisoned == wrong) return "never written, or added to what the buffer held";
  if (counts.follows_poison > 0 && counts.nans == wrong) {
    return "they change with the poison, so the kernel reads old output, scratch or memory beyond "
           "a buffer";
  }
  if (counts.lost_nans == wrong) return "a NaN in the input did not reach them";
  if (counts.nans + counts.infinities == wrong)
    return counts.nans == wrong ? "all NaN" : "none is finite";
  if (counts.zeros == wrong) return "all zero";
  if (counts.finite < std::max(wrong, 8.0) || counts.expected_expected == 0 || !dtype.floating())
    return "";
  const double factor = counts.got_expected / counts.expected_expected;
  const double residual =
      std::sqrt(std::abs(counts.got_got - factor * counts.got_expected) / counts.got_got);
  const double noise = std::max(std::ldexp(1, -dtype.precision), 1e-6);
  if (residual < 2 * noise && std::abs(factor - 1) > 4 * residual) {
    return fmt::format("off by a constant factor of {:.7g}", factor);
  }
  return "";
}

// Describes errors that are small and everywhere, as those of too narrow a type are.
std::string DescribeRounding(const proto::OutputAccuracy& facts, const MissCounts& counts,
                             const DType& dtype, const proto::Traits& traits) {
  if (facts.error_level() == 0 || counts.finite < facts.wrong()) return "";
  // A few gross errors raise the statistics too.
  if (facts.error() > 8 && 100 * facts.wrong() < facts.checked()) return "";
  if (facts.bias_ratio() > 1 && facts.error_level() < 2)
    return "biased like truncation in place of rounding";
  // Rounding to m stored bits leaves a relative RMS error near 2^-(m + 2).
  const auto bits = std::lround(dtype.precision - std::log2(facts.error_level())) - 2;
  if (facts.rms_ratio() <= 1 || bits < 4) return "";
  const int declared = std::min({dtype.precision, traits.accumulator_bits(), traits.input_bits()});
  return fmt::format("declared {}, behaves like {} mantissa bits",
                     declared == dtype.precision ? dtype.name : Count(declared, "significand bit"),
                     bits);
}

// The error map is at most this large. Each character stands for a block of the output.
constexpr int64_t kLines = 32;
constexpr int64_t kCharacters = 64;
// A block is '0' if no error in it uses more than this share of its limit, and '.' if it was not
// compared.
constexpr double kFaintest = 0.01;

// Gives '1' for a ratio up to 0.1, '2' up to 1, and one more for each further factor of ten. '9' is
// for an error that is not finite.
char Level(double ratio) {
  if (!std::isfinite(ratio)) return '9';
  char level = '1';
  for (const double bound : {0.1, 1.0, 1e1, 1e2, 1e3, 1e4, 1e5}) level += ratio > bound ? 1 : 0;
  return level;
}

struct Pattern {
  std::string text;
  bool may_be_rounding = true;
};

Pattern FindPattern(const Answer& answer, const Comparator& comparator, const proto::Traits& traits,
                    std::span<const RunOutput> runs, size_t failed,
                    const google::protobuf::RepeatedPtrField<std::string>& axes) {
  MissCounts counts;
  counts.axes.resize(axes.size());
  const proto::OutputAccuracy facts = comparator.Compare(
      runs[failed].data, [&](const Miss& miss) { Add(miss, answer, runs, counts); });
  const DType& dtype = *answer.operand.dtype;
  std::vector<std::string> parts;
  bool may_be_rounding = true;
  if (facts.wrong() > 0) {
    for (int i = 0; i < axes.size(); ++i) {
      parts.push_back(
          counts.axes[i].DescribeAxis(answer.operand.tensor->dims(i), axes[i], facts.wrong()));
    }
    if (axes.empty()) {
      parts = {counts.columns.Describe(answer.width, "column", facts.wrong()),
               counts.rows.Describe(answer.operand.elements / answer.width, "row", facts.wrong())};
    }
    parts.push_back(DescribeValues(counts, facts.wrong(), dtype));
    // Overflow and underflow are a matter of range, which a trait may declare.
    may_be_rounding =
        parts.back().empty() || (counts.poisoned + counts.follows_poison == 0 &&
                                 counts.nans + counts.infinities + counts.zeros == facts.wrong());
    std::erase(parts, "");
  }
  return {parts.empty() ? DescribeRounding(facts, counts, dtype, traits)
                        : fmt::format("{}", fmt::join(parts, "; ")),
          may_be_rounding};
}

proto::ErrorMap MapErrors(const Answer& answer, const Comparator& comparator,
                          const std::byte* data) {
  const int64_t columns = answer.width;
  const int64_t rows = answer.operand.elements / columns;
  const int64_t height = std::min(rows, kLines);
  const int64_t width = std::min(columns, kCharacters);
  std::vector<std::string> lines(height, std::string(width, '.'));
  for (const RowRange range : answer.rows) {
    if (range.begin == range.end) continue;
    std::fill(lines.begin() + range.begin * height / rows,
              lines.begin() + (range.end - 1) * height / rows + 1, std::string(width, '0'));
  }
  const auto add = [&](const Miss& miss) {
    char& block =
        lines[miss.index / columns * height / rows][miss.index % columns * width / columns];
    block = std::max(block, Level(miss.ratio));
  };
  comparator.Compare(data, add, kFaintest);

  proto::ErrorMap map;
  map.set_rows(static_cast<double>(rows));
  map.set_columns(static_cast<double>(columns));
  map.mutable_lines()->Assign(lines.begin(), lines.end());
  return map;
}

}  // namespace

bool Explain(const DerivedLimits& limits, const proto::CompareRequest& request,
             std::span<const RunOutput> runs, size_t failed, proto::OutputAccuracy& facts) {
  const Comparator comparator(limits, request.tolerance());
  const Pattern pattern = FindPattern(limits.answer(), comparator, request.traits(), runs, failed,
                                      facts.worst().axes());
  facts.set_pattern(pattern.text);
  *facts.mutable_error_map() = MapErrors(limits.answer(), comparator, runs[failed].data);
  return pattern.may_be_rounding;
}

}  // namespace assay
