// The costs of a kernel other than the time of its typical call. Each is measured on both sides of
// a pair of processes, and judged by the ratio, as that time is.
#ifndef ASSAY_RUNNER_BASE_ASPECTS_H_
#define ASSAY_RUNNER_BASE_ASPECTS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace assay {

struct Aspect {
  enum Index { kMean, kLate, kNewAddresses, kSpinning, kFirstCall, kPrepare, kPeakMemory, kCount };
  enum class Unit { kNanoseconds, kBytes, kThreads };

  double Ratio(double mine, double other) const {
    return std::max(mine, floor) / std::max(other, floor);
  }

  std::string_view name;    // In skip lists and result files.
  std::string_view phrase;  // In messages.
  Unit unit;
  bool gated;      // By every threshold. The others are gated only by an entry that names them.
  bool is_a_call;  // It slows down with the typical call, and then is no news.
  double floor;    // Smaller values are noise, and count as this.
  // The least growth, as a share, that is looked into or reported without an entry.
  double least_growth;
};

inline constexpr std::array<Aspect, Aspect::kCount> kAspects = {{
    {"mean", "the mean call", Aspect::Unit::kNanoseconds, true, true, 1e-3, 0.025},
    {"late_calls", "a call after many others", Aspect::Unit::kNanoseconds, true, true, 1e-3, 0.05},
    {"new_addresses", "a call on new addresses", Aspect::Unit::kNanoseconds, true, true, 1e3, 0.15},
    {"spinning_threads", "what it leaves spinning", Aspect::Unit::kThreads, true, false, 0.5, 0.1},
    {"first_call", "the first call", Aspect::Unit::kNanoseconds, false, true, 50e3, 0.25},
    {"prepare", "Prepare", Aspect::Unit::kNanoseconds, false, false, 50e3, 0.25},
    {"peak_memory", "peak memory", Aspect::Unit::kBytes, false, false, 1 << 20, 0.1},
}};

template <class T>
using ByAspect = std::array<T, Aspect::kCount>;

// Aspect::kCount if there is none of that name.
inline size_t FindAspect(std::string_view name) {
  return std::ranges::find(kAspects, name, &Aspect::name) - kAspects.begin();
}

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_ASPECTS_H_
