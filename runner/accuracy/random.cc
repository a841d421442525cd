#include "runner/accuracy/random.h"

#include <Random123/philox.h>

#include <algorithm>

namespace assay {
namespace {

// Seven rounds are the fewest that Philox's authors found to pass every statistical test.
using Philox = r123::Philox4x64_R<7>;

[[gnu::always_inline]] inline Philox::ctr_type Block(uint64_t key, uint64_t index, uint64_t use) {
  return Philox()({{index, use, 0, 0}}, {{key, 0}});
}

}  // namespace

Random Random::Fork(uint64_t stream) const { return Random(Block(key_, stream, 1)[0]); }

uint64_t Random::Bits(uint64_t counter) const { return Block(key_, counter / 4, 0)[counter % 4]; }

void Random::Fill(uint64_t first, std::span<uint64_t> bits) const {
  size_t done = 0;
  for (; first % 4 == 0 && done + 4 <= bits.size(); done += 4) {
    std::ranges::copy(Block(key_, (first + done) / 4, 0).v, &bits[done]);
  }
  for (; done < bits.size(); ++done) bits[done] = Bits(first + done);
}

}  // namespace assay
