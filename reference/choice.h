// What the ops share that choose a few elements of each row.
#ifndef ASSAY_REFERENCE_CHOICE_H_
#define ASSAY_REFERENCE_CHOICE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "assay/status.h"
#include "reference/shapes.h"

namespace assay::reference {

// The places of the `count` largest scores, from the largest on. Of equal ones the first wins, or
// the last with `last_wins`. NaN ranks highest, which keeps the order strict.
inline std::vector<int64_t> Largest(std::span<const double> scores, int64_t count,
                                    bool last_wins = false) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&](int64_t i) {
    return std::tuple(std::isnan(scores[i]), std::isnan(scores[i]) ? 0 : scores[i],
                      last_wins ? i : -i);
  };
  std::ranges::partial_sort(order, order.begin() + count, std::greater(), rank);
  order.resize(count);
  return order;
}

inline Status WrongRow(int64_t row, const std::string& what) {
  return Error("row " + std::to_string(row) + " " + what);
}

// Sets `chosen` for the places that one row of `indices` names, unless they repeat or lie outside.
inline Status MarkChosen(const RefIn& indices, int64_t row, std::vector<bool>& chosen) {
  chosen.assign(chosen.size(), false);
  for (const double index : std::span(indices.data() + row * indices.width(), indices.width())) {
    if (!(index >= 0 && index < static_cast<double>(chosen.size())))
      return WrongRow(row, "names " + Number(index) + ", and there are " +
                               std::to_string(chosen.size()) + " to choose from");
    if (chosen[static_cast<size_t>(index)])
      return WrongRow(row, "names " + Number(index) + " twice");
    chosen[static_cast<size_t>(index)] = true;
  }
  return Ok();
}

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_CHOICE_H_
