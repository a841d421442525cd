#include "runner/base/random.h"

#include <algorithm>
#include <array>

namespace assay {
namespace {

// Philox4x64, with the seven rounds that are the fewest that its authors found to pass every
// statistical test. It is written out because conda-forge has no package of it.
[[gnu::always_inline]] inline std::array<uint64_t, 4> Block(uint64_t key, uint64_t index,
                                                            uint64_t use) {
  std::array<uint64_t, 4> words = {index, use, 0, 0};
#pragma GCC unroll 7
  for (uint64_t round = 0; round < 7; ++round) {
    const __uint128_t first = __uint128_t{0xD2E7470EE14C6C93} * words[0];
    const __uint128_t second = __uint128_t{0xCA5A826395121157} * words[2];
    words = {static_cast<uint64_t>(second >> 64U) ^ words[1] ^ (key + round * 0x9E3779B97F4A7C15),
             static_cast<uint64_t>(second),
             static_cast<uint64_t>(first >> 64U) ^ words[3] ^ (round * 0xBB67AE8584CAA73B),
             static_cast<uint64_t>(first)};
  }
  return words;
}

}  // namespace

Random Random::Fork(uint64_t stream) const { return Random(Block(key_, stream, 1)[0]); }

uint64_t Random::Bits(uint64_t counter) const { return Block(key_, counter / 4, 0)[counter % 4]; }

void Random::Fill(uint64_t first, std::span<uint64_t> bits) const {
  size_t done = 0;
  for (; done < bits.size() && (first + done) % 4 != 0; ++done) bits[done] = Bits(first + done);
  // A copy, which the stores cannot change, lets the rounds' keys be worked out once.
  const uint64_t key = key_;
  for (uint64_t index = (first + done) / 4; done + 4 <= bits.size(); done += 4, ++index) {
    const std::array<uint64_t, 4> words = Block(key, index, 0);
    bits[done] = words[0];
    bits[done + 1] = words[1];
    bits[done + 2] = words[2];
    bits[done + 3] = words[3];
  }
  for (; done < bits.size(); ++done) bits[done] = Bits(first + done);
}

}  // namespace assay
