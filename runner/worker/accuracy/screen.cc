#include "runner/worker/accuracy/screen.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>

#include "runner/worker/accuracy/compare.h"
#include "runner/worker/accuracy/sampling.h"

namespace assay {
namespace {

constexpr int64_t kBlockElements = 1 << 23;
// At most this many rows with a wrong element, and that only stand out, join the sample.
constexpr size_t kMostMissedRows = 256;
constexpr size_t kMostOutliers = 64;
// A row without limits stands out if it is this many times as far off as the sample's worst.
constexpr double kUnusual = 2;

void KeepWorse(const proto::OutputAccuracy& other, proto::OutputAccuracy& kept) {
  kept.set_max_abs_error(std::max(kept.max_abs_error(), other.max_abs_error()));
  kept.set_derived_ratio(std::max(kept.derived_ratio(), other.derived_ratio()));
  kept.set_row_rms_ratio(std::max(kept.row_rms_ratio(), other.row_rms_ratio()));
  if (other.error() <= kept.error()) return;
  kept.set_error(other.error());
  *kept.mutable_worst() = other.worst();
}

std::vector<const std::byte*> DistinctOutputs(const Answer& answer,
                                              std::span<const RunOutput> runs) {
  std::vector<const std::byte*> outputs = {runs[0].data};
  for (const RunOutput& run : runs.subspan(1)) {
    if (std::memcmp(runs[0].data, run.data, answer.operand.bytes) != 0) outputs.push_back(run.data);
  }
  return outputs;
}

// The rows outside `answer.rows`, a few million elements at a time.
std::vector<std::vector<RowRange>> BlocksLeftOut(const Answer& answer) {
  const int64_t block_rows = std::max<int64_t>(kBlockElements / answer.width, 1);
  std::vector<std::vector<RowRange>> blocks;
  int64_t room = 0;
  for (size_t i = 1; i < answer.rows.size(); ++i) {
    for (int64_t row = answer.rows[i - 1].end; row < answer.rows[i].begin;) {
      if (room == 0) {
        blocks.emplace_back();
        room = block_rows;
      }
      const int64_t count = std::min(room, answer.rows[i].begin - row);
      blocks.back().push_back({row, row + count});
      row += count;
      room -= count;
    }
  }
  return blocks;
}

// A statistic that is too high points at no row, so all rows of the block where it is highest
// become suspects.
struct WorstBlock {
  void Consider(const std::vector<RowRange>& block, double its_ratio) {
    if (its_ratio > ratio) *this = {block, its_ratio};
  }

  std::vector<RowRange> rows;
  double ratio = 1;
};

// How far off a row is, by three measures, since each is blind to some faults:
// - its largest error, over the RMS of its right values;
// - its largest relative error, which shows a small element beside large ones, unless sums cancel;
// - its mean relative error, which shows many small elements even then.
using Distances = std::array<double, 3>;

// The `typical` mean square counts as one more right value, so that a short row whose sums cancel
// does not stand out. A NaN or an infinity in the output is left to FindSuspects.
Distances DistancesOfRow(const Answer& answer, int64_t begin, std::span<const double> got,
                         double typical) {
  double error = 0;
  double squares = typical;
  double largest = 0;
  double sum = 0;
  for (int64_t i = 0; i < answer.width; ++i) {
    const double right = answer.values[begin + i];
    if (!std::isfinite(got[i]) || answer.ignored.contains(begin + i)) continue;
    if (!std::isfinite(right)) return {HUGE_VAL, 0, 0};
    squares += right * right;
    if (got[i] == right) continue;
    error = std::max(error, std::abs(got[i] - right));
    const double relative = std::min(std::abs(got[i] / right - 1), 1.0);
    largest = std::max(largest, relative);
    sum += relative;
  }
  if (error == 0) return {};
  const auto width = static_cast<double>(answer.width);
  return {error / std::sqrt(squares / (width + 1)), largest, sum / width};
}

double MeanSquareOf(const Answer& answer) {
  double squares = 0;
  double count = 0;
  answer.ForEachElement([&](int64_t i) {
    squares += FiniteOrZero(answer.values[i] * answer.values[i]);
    ++count;
  });
  return squares / count;
}

class Screener {
 public:
  Screener(const Solution& solution, const Answer& answer, const proto::CompareRequest& request,
           std::span<const RunOutput> runs)
      : solution_(solution),
        answer_(answer),
        request_(request),
        outputs_(DistinctOutputs(answer, runs)) {}

  Screening ByChecksums(const RowChecksums& checksums) && {
    for (const std::byte* output : outputs_) {
      const RowChecksums::Summary summary = checksums.Read(output);
      for (size_t i = 0; i < std::min(summary.outliers.size(), kMostOutliers); ++i)
        found_.suspects.push_back({summary.outliers[i], summary.outliers[i] + 1});
      if ((checksums.edges().flags & kAssayBounded) == 0) continue;
      proto::OutputAccuracy facts = Compare(checksums.edges(), summary.edges.data());
      facts.clear_row_rms_ratio();  // These are not whole rows.
      if (facts.has_worst()) {
        auto& column = *facts.mutable_worst()->mutable_position()->rbegin();
        column = checksums.ColumnOfEdge(column);
      }
      KeepWorse(facts, found_.worst);
      found_.columns = checksums.edges().width;
    }
    return std::move(found_);
  }

  Screening ByBlocks(std::span<const std::byte> packed) && {
    const std::vector<Doubles> inputs = solution_.Unpack(packed);
    // Once a block joins the sample, its overall statistics are averaged with the others' and may
    // pass, but those of a single row are not. So the worst block of each kind is kept.
    WorstBlock as_a_whole;
    WorstBlock by_a_row;
    for (const std::vector<RowRange>& block : BlocksLeftOut(answer_)) {
      const Answer part = solution_.SolvePart(inputs, answer_, block);
      for (const std::byte* output : outputs_) {
        const proto::OutputAccuracy facts = Compare(part, output);
        KeepWorse(facts, found_.worst);
        if (facts.wrong() > 0) continue;
        as_a_whole.Consider(block, std::max(facts.rms_ratio(), facts.bias_ratio()));
        by_a_row.Consider(block, facts.row_rms_ratio());
      }
      // Should a closer look excuse all those rows, nothing is known of the others.
      found_.skipped = missed_rows_ >= kMostMissedRows;
      if (found_.skipped) return std::move(found_);
    }
    for (const WorstBlock* worst : {&as_a_whole, &by_a_row})
      found_.suspects.insert(found_.suspects.end(), worst->rows.begin(), worst->rows.end());
    found_.columns = answer_.width;
    return std::move(found_);
  }

  // For an op that states no error terms, the blocks have no limits. The suspects are then the rows
  // that are much further off than any in the sample, and the furthest first.
  Screening ByDistance(std::span<const std::byte> packed) && {
    const std::vector<Doubles> inputs = solution_.Unpack(packed);
    const double typical = MeanSquareOf(answer_);
    std::vector<double> got(answer_.width);
    const auto measure = [&](const Answer& part, const auto& visit) {
      part.ForEachRow([&](int64_t begin, int64_t /*end*/) {
        for (const std::byte* output : outputs_) {
          Decode(*part.operand.dtype, output, begin, got);
          const Distances distances = DistancesOfRow(part, begin, got, typical);
          for (size_t k = 0; k < distances.size(); ++k) visit(begin / part.width, k, distances[k]);
        }
      });
    };
    Distances usual = {};
    measure(answer_, [&](int64_t /*row*/, size_t k, double distance) {
      usual[k] = std::max(usual[k], FiniteOrZero(distance));
    });
    std::array<std::multimap<double, int64_t>, usual.size()> furthest;
    for (const std::vector<RowRange>& block : BlocksLeftOut(answer_)) {
      measure(solution_.SolvePart(inputs, answer_, block),
              [&](int64_t row, size_t k, double distance) {
                if (distance > kUnusual * usual[k]) furthest[k].emplace(distance, row);
                if (furthest[k].size() > kMostOutliers) furthest[k].erase(furthest[k].begin());
              });
    }
    for (const auto& by_one_measure : furthest) {
      for (const auto& [distance, row] : by_one_measure) found_.suspects.push_back({row, row + 1});
    }
    return std::move(found_);
  }

 private:
  // Rows with a miss become suspects.
  proto::OutputAccuracy Compare(const Answer& part, const std::byte* data) {
    int64_t last = -1;
    return Comparator(DerivedLimits(solution_, part, request_.traits()), request_.tolerance())
        .Compare(data, [&](const Miss& miss) {
          const int64_t row = miss.index / part.width;
          if (std::exchange(last, row) != row && missed_rows_++ < kMostMissedRows)
            found_.suspects.push_back({row, row + 1});
        });
  }

  const Solution& solution_;
  const Answer& answer_;
  const proto::CompareRequest& request_;
  std::vector<const std::byte*> outputs_;
  Screening found_;
  size_t missed_rows_ = 0;
};

}  // namespace

Screening Screen(const Solution& solution, const Answer& answer,
                 const proto::CompareRequest& request, std::span<const std::byte> inputs,
                 std::span<const RunOutput> runs) {
  if (answer.rows.size() < 2) return {};
  Screener screener(solution, answer, request, runs);
  if (solution.checksums() != nullptr)
    return std::move(screener).ByChecksums(*solution.checksums());
  if (!ChecksInBlocks(solution.problem())) return {.suspects = {}, .skipped = true, .worst = {}};
  return (answer.flags & kAssayBounded) != 0 ? std::move(screener).ByBlocks(inputs)
                                             : std::move(screener).ByDistance(inputs);
}

void AddScreened(const Screening& screening, int64_t width, proto::OutputAccuracy& facts) {
  facts.set_only_sampled(screening.skipped);
  if (screening.columns == 0 || WorstRatio(facts) > 1 || WorstRatio(screening.worst) > 1) return;
  facts.set_checked(facts.checked() +
                    (facts.elements() - facts.checked()) / width * screening.columns);
  KeepWorse(screening.worst, facts);
}

}  // namespace assay
