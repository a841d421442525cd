#include "runner/accuracy/random.h"

#include <Random123/philox.h>

namespace assay {
namespace {

r123::Philox4x64::ctr_type Block(uint64_t key, uint64_t index, uint64_t use) {
  return r123::Philox4x64()({{index, use, 0, 0}}, {{key, 0}});
}

}  // namespace

Random Random::Fork(uint64_t stream) const { return Random(Block(key_, stream, 1)[0]); }

uint64_t Random::Bits(uint64_t counter) const { return Block(key_, counter / 4, 0)[counter % 4]; }

void Random::Fill(uint64_t first, std::span<uint64_t> bits) const {
  for (size_t done = 0; done < bits.size();) {
    const auto block = Block(key_, (first + done) / 4, 0);
    for (size_t lane = (first + done) % 4; lane < 4 && done < bits.size(); ++lane)
      bits[done++] = block[lane];
  }
}

}  // namespace assay
