#include "runner/worker/accuracy/pattern.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "runner/base/text.h"
#include "runner/worker/ipc/exchange.h"

namespace assay {
namespace {

// Which indices along one axis hold wrong elements.
struct Extent {
  void Add(int64_t index) {
    low = std::min(low, index);
    high = std::max(high, index);
  }
  std::string Describe(int64_t size, const std::string& noun, double misses) const {
    const int64_t span = high - low + 1;
    // A few scattered misses always leave some edge clear.
    if (span == size || (2 * span > size && misses < 4.0 * static_cast<double>(size)) ||
        (span > 1 && misses < 8))
      return "";
    const std::string many = span == 1 ? noun : Count(span, noun);
    if (high == size - 1) return "only in the last " + many;
    if (low == 0) return "only in the first " + many;
    return span == 1 ? fmt::format("only in {} {}", noun, low)
                     : fmt::format("only in {}s {} to {}", noun, low, high);
  }

  int64_t low = INT64_MAX;
  int64_t high = -1;
};

struct Tally {
  Extent rows;
  Extent columns;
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

void Add(const Miss& miss, const Answer& answer, std::span<const RunOutput> runs, Tally& tally) {
  const DType& dtype = *answer.operand.dtype;
  tally.rows.Add(miss.index / answer.width);
  tally.columns.Add(miss.index % answer.width);
  const auto poisoned = [&](const RunOutput& run) { return HoldsPoison(run, dtype, miss.index); };
  if (std::ranges::all_of(runs, poisoned)) ++tally.poisoned;
  double second = miss.got;
  if (runs.size() > 1) Decode(dtype, runs[1].data, miss.index, {&second, 1});
  if (std::isnan(miss.got) && !std::isnan(second)) ++tally.follows_poison;
  if (std::isnan(miss.got)) ++tally.nans;
  if (std::isinf(miss.got)) ++tally.infinities;
  if (std::isnan(miss.expected)) ++tally.lost_nans;
  if (miss.got == 0) ++tally.zeros;
  if (!std::isfinite(miss.got) || !std::isfinite(miss.expected)) return;
  ++tally.finite;
  tally.got_got += miss.got * miss.got;
  tally.got_expected += miss.got * miss.expected;
  tally.expected_expected += miss.expected * miss.expected;
}

std::string DescribeValues(const Tally& tally, double wrong, const DType& dtype) {
  if (tally.poisoned == wrong) return "never written, or added to what the buffer held";
  if (tally.follows_poison > 0 && tally.nans == wrong) {
    return "they change with the poison, so the kernel reads old output, scratch or memory beyond "
           "a buffer";
  }
  if (tally.lost_nans == wrong) return "a NaN in the input did not reach them";
  if (tally.nans + tally.infinities == wrong)
    return tally.nans == wrong ? "all NaN" : "none is finite";
  if (tally.zeros == wrong) return "all zero";
  if (tally.finite < std::max(wrong, 8.0) || tally.expected_expected == 0) return "";
  const double factor = tally.got_expected / tally.expected_expected;
  const double residual =
      std::sqrt(std::abs(tally.got_got - factor * tally.got_expected) / tally.got_got);
  const double noise = std::max(std::ldexp(1, -dtype.precision), 1e-6);
  if (residual < 2 * noise && std::abs(factor - 1) > 4 * residual) {
    return fmt::format("off by a constant factor of {:.7g}", factor);
  }
  return "";
}

// For errors that are small and everywhere.
std::string DescribeRounding(const proto::OutputAccuracy& facts, const Tally& tally,
                             const DType& dtype, const proto::Traits& traits) {
  if (!facts.has_error_level() || tally.finite < facts.wrong()) return "";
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

}  // namespace

std::string FindPattern(const Answer& answer, const Comparator& comparator,
                        const proto::Traits& traits, std::span<const RunOutput> runs,
                        size_t failed) {
  Tally tally;
  const proto::OutputAccuracy facts = comparator.Compare(
      runs[failed].data, [&](const Miss& miss) { Add(miss, answer, runs, tally); });
  const DType& dtype = *answer.operand.dtype;
  std::vector<std::string> parts;
  if (facts.wrong() > 0) {
    parts.push_back(tally.columns.Describe(answer.width, "column", facts.wrong()));
    parts.push_back(
        tally.rows.Describe(answer.operand.elements / answer.width, "row", facts.wrong()));
    parts.push_back(DescribeValues(tally, facts.wrong(), dtype));
    std::erase(parts, "");
  }
  return parts.empty() ? DescribeRounding(facts, tally, dtype, traits)
                       : fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace assay
