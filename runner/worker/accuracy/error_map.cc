#include "runner/worker/accuracy/error_map.h"

#include <algorithm>
#include <cmath>
#include <string>

namespace assay {
namespace {

constexpr int64_t kLines = 32;
constexpr int64_t kCharacters = 64;
constexpr double kFaintest = 0.01;

char Level(double ratio) {
  if (!std::isfinite(ratio)) return '9';
  char level = '1';
  for (const double bound : {0.1, 1.0, 1e1, 1e2, 1e3, 1e4, 1e5}) level += ratio > bound ? 1 : 0;
  return level;
}

}  // namespace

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

}  // namespace assay
