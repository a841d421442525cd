#include "runner/worker/kernel/overrun.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdint>

#include "runner/worker/ipc/protocol.h"

namespace assay {
namespace {

// A fault that is further than this from every buffer is blamed on none.
constexpr uintptr_t kFurthestOverrun = uintptr_t{4} << 20U;

// A signal handler can reach nothing but globals. Only the worker's main thread changes this.
WatchedRange* watched = nullptr;

}  // namespace

WatchedRange::WatchedRange(std::string_view name, std::span<const std::byte> bytes)
    : name_(name), bytes_(bytes), next_(watched) {
  watched = this;
}

WatchedRange::~WatchedRange() {
  WatchedRange** link = &watched;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

void WatchedRange::Report(const void* address) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  const WatchedRange* nearest = nullptr;
  uintptr_t least = kFurthestOverrun;
  bool after = false;
  for (const WatchedRange* range = watched; range != nullptr; range = range->next_) {
    const auto begin = reinterpret_cast<uintptr_t>(range->bytes_.data());
    const uintptr_t distance = at < begin ? begin - at : at - begin - range->bytes_.size();
    if (distance >= least) continue;
    nearest = range;
    least = distance;
    after = at >= begin;
  }
  if (nearest == nullptr) return;
  std::array<char, 256> line = {};
  const char* side = after ? "past the end" : "before the start";
  const char* end =
      least == 0
          ? fmt::format_to_n(line.data(), line.size(), "{}read or wrote just {} of `{}`\n",
                             kOverrunMark, side, nearest->name_)
                .out
          : fmt::format_to_n(line.data(), line.size(), "{}read or wrote {} bytes {} of `{}`\n",
                             kOverrunMark, least, side, nearest->name_)
                .out;
  static_cast<void>(write(STDERR_FILENO, line.data(), end - line.data()) < 0);
}

}  // namespace assay
