// Cuts the wanted rows of an output into tasks, and shares those among threads. Tasks follow from
// the shapes alone, so the thread count changes no bit.
#ifndef ASSAY_REFERENCE_TASKS_H_
#define ASSAY_REFERENCE_TASKS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <vector>

#include "assay/wanted.h"

namespace assay::reference {

// For each `width` elements of `out`, whether they are wanted.
inline std::vector<bool> WantedRows(const RefOut& out, int64_t width) {
  const std::vector<AssayRange> ranges = Wanted(out).ranges();
  if (out.size() == 0) return {};
  std::vector<bool> wanted(out.size() / width);
  for (const AssayRange range : ranges)
    std::fill(wanted.begin() + range.begin / width, wanted.begin() + range.end / width, true);
  return wanted;
}

// Lists of at most `most` wanted rows, none of which mixes two matrices of `height` rows.
inline std::vector<std::vector<int64_t>> GroupRows(const std::vector<bool>& wanted, int64_t height,
                                                   int64_t most) {
  std::vector<std::vector<int64_t>> groups;
  for (int64_t row = 0, matrix_end = 0; row < std::ssize(wanted); ++row) {
    if (!wanted[row]) continue;
    if (row >= matrix_end || std::ssize(groups.back()) == most) {
      matrix_end = (row / height + 1) * height;
      groups.emplace_back().reserve(std::min(most, height));
    }
    groups.back().push_back(row);
  }
  return groups;
}

// Calls `work(scratch, task)` for each task below `count`. Each thread has a Scratch of its own.
template <class Scratch, class Work>
void RunTasks(const RefOut& out, int64_t count, const Work& work) {
  std::atomic<int64_t> next = 0;
  const auto drain = [&] {
    Scratch scratch;
    for (int64_t task = next++; task < count; task = next++) work(scratch, task);
  };
  std::vector<std::future<void>> helpers;
  // A helper for which the system has no thread runs at the end, and finds nothing to do.
  for (int64_t i = 1; i < std::min<int64_t>(Wanted(out).threads(), count); ++i)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, drain));
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_TASKS_H_
