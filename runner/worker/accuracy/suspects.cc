// FindSuspects of screen.h. It reads every element of a very large output, so it is compiled apart
// from the rest, with more optimisation.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>

#include "runner/base/hash.h"
#include "runner/worker/accuracy/screen.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {
namespace {

constexpr int64_t kScanned = 1024;
// At most this many suspects join the sample, in all and of one kind.
constexpr size_t kMostRows = 1024;
constexpr size_t kMostOfAKind = 32;

double PoisonValue(const DType& dtype, uint32_t run) {
  alignas(8) std::array<std::byte, 8> bytes;
  bytes.fill(PoisonOfRun(run));
  double value = 0;
  Decode(dtype, bytes.data(), 0, {&value, 1});
  return value;
}

class Scanner {
 public:
  Scanner(const Answer& answer, std::span<const RunOutput> runs)
      : answer_(answer), dtype_(*answer.operand.dtype), runs_(runs) {
    for (const RunOutput& run : runs) poisons_.push_back(PoisonValue(dtype_, run.run));
  }

  void Scan(RowRange rows) {
    const int64_t end = rows.end * answer_.width;
    for (int64_t first = rows.begin * answer_.width; first < end; first += kScanned) {
      const int64_t count = std::min(kScanned, end - first);
      if (!Mark(first, count)) continue;
      // Poison is an ordinary integer, unless every run has left its own.
      const int64_t least = dtype_.floating() ? 1 : std::ssize(runs_);
      for (int64_t i = 0; i < count; ++i) {
        if (marks_[i] >= least) Note(first + i, marks_[i]);
      }
    }
  }

  // For each kind, its rows in order.
  std::vector<std::vector<int64_t>> Kinds() const {
    std::map<uint64_t, std::vector<int64_t>> by_kind;
    for (const auto& [row, kind] : suspects_) by_kind[kind].push_back(row);
    std::vector<std::vector<int64_t>> kinds;
    kinds.reserve(by_kind.size());
    for (auto& [kind, rows] : by_kind) kinds.push_back(std::move(rows));
    return kinds;
  }

 private:
  // Counts, for each element, the runs in which it is poison or NaN, and marks infinities apart.
  bool Mark(int64_t first, int64_t count) {
    std::fill_n(marks_.begin(), count, 0);
    int64_t any = 0;
    for (size_t run = 0; run < runs_.size(); ++run) {
      Decode(dtype_, runs_[run].data, first, std::span(values_).first(count));
      const double poison = poisons_[run];
      for (int64_t i = 0; i < count; ++i) {
        const double value = values_[i];
        marks_[i] += (value == poison ? 1 : 0) + (std::isnan(value) ? 1 << 10 : 0) +
                     (std::abs(value) == HUGE_VAL ? 1 << 20 : 0);
        any |= marks_[i];
      }
    }
    return any != 0;
  }

  void Note(int64_t index, int64_t mark) {
    const int64_t row = index / answer_.width;
    if (suspects_.empty() || suspects_.back().first != row) suspects_.emplace_back(row, 0);
    const std::array oddity = {index % answer_.width, mark};
    suspects_.back().second = Hash(std::as_bytes(std::span(oddity)), suspects_.back().second);
  }

  const Answer& answer_;
  const DType& dtype_;
  std::span<const RunOutput> runs_;
  std::vector<double> poisons_;
  std::array<double, kScanned> values_ = {};
  std::array<int64_t, kScanned> marks_ = {};
  std::vector<std::pair<int64_t, uint64_t>> suspects_;  // Each row, and its kind.
};

}  // namespace

std::vector<RowRange> FindSuspects(const Answer& answer, std::span<const RunOutput> runs) {
  // A sample has the first and the last row.
  if (answer.rows.size() < 2) return {};
  Scanner scanner(answer, runs);
  for (size_t i = 1; i < answer.rows.size(); ++i)
    scanner.Scan({answer.rows[i - 1].end, answer.rows[i].begin});
  std::vector<std::vector<int64_t>> kinds = scanner.Kinds();
  std::ranges::stable_sort(kinds, {}, &std::vector<int64_t>::size);
  kinds.resize(std::min(kinds.size(), kMostRows));
  std::vector<RowRange> chosen;
  for (const std::vector<int64_t>& rows : kinds) {
    const size_t count = std::min({rows.size(), kMostOfAKind, kMostRows / kinds.size()});
    for (size_t i = 0; i < count; ++i) {
      const int64_t row = rows[i * (rows.size() - 1) / std::max<size_t>(count - 1, 1)];
      chosen.push_back({row, row + 1});
    }
  }
  return chosen;
}

}  // namespace assay
