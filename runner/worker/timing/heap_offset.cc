#include "runner/worker/timing/heap_offset.h"

#include "runner/base/random.h"

namespace assay {

HeapOffset::HeapOffset(uint64_t seed) : pieces_(256) {
  // Many small pieces take up the gaps that the heap has, and the larger ones move its end.
  const Random random(seed);
  for (size_t i = 0; i < pieces_.size(); ++i) {
    pieces_[i].resize(1 + random.Below(i, int64_t{64} << (i % 8)));
  }
  // The gaps that it leaves are of its own making.
  for (size_t i = 0; i < pieces_.size(); ++i) {
    if (random.Below(pieces_.size() + i, 2) == 0) pieces_[i] = std::vector<char>();
  }
}

}  // namespace assay
