#include "runner/base/random.h"

#include <array>
#include <cstring>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace assay {
namespace {

constexpr uint64_t kLowWord = 0xFFFFFFFF;

uint64_t LowProduct(uint64_t word, uint32_t factor) { return (word & kLowWord) * factor; }

#ifdef __AVX2__
using Quad [[gnu::vector_size(32)]] = uint64_t;

// Compilers do not see that this is one instruction.
Quad LowProduct(Quad words, uint32_t factor) {
  return Quad(_mm256_mul_epu32(__m256i(words), _mm256_set1_epi64x(factor)));
}
#endif

// Philox4x32, with the seven rounds that are the fewest that its authors found to pass every
// statistical test. It is written out so that it also works on vectors. Each of its four words is
// the low half of a T, or of each lane of one. kWays blocks go together, to hide their latency.
template <class T, size_t kWays, class Key>
[[gnu::always_inline]] inline std::array<std::array<T, 2>, kWays> Blocks(
    const std::array<Key, kWays>& keys, const std::array<T, kWays>& indices, uint32_t use) {
  std::array<std::array<T, 4>, kWays> blocks;
#pragma GCC unroll 4
  for (size_t way = 0; way < kWays; ++way)
    blocks[way] = {indices[way], indices[way] >> 32U, T{} + use, T{}};
#pragma GCC unroll 7
  for (uint64_t round = 0; round < 7; ++round) {
#pragma GCC unroll 4
    for (size_t way = 0; way < kWays; ++way) {
      std::array<T, 4>& words = blocks[way];
      const Key key = keys[way];
      const T first = LowProduct(words[0], 0xD2511F53);
      const T second = LowProduct(words[2], 0xCD9E8D57);
      words = {(second >> 32U) ^ words[1] ^ (key + round * 0x9E3779B9), second,
               (first >> 32U) ^ words[3] ^ ((key >> 32U) + round * 0xBB67AE85), first};
    }
  }
  std::array<std::array<T, 2>, kWays> pairs;
#pragma GCC unroll 4
  for (size_t way = 0; way < kWays; ++way) {
    const std::array<T, 4>& words = blocks[way];
    pairs[way] = {(words[0] & kLowWord) | (words[1] << 32U),
                  (words[2] & kLowWord) | (words[3] << 32U)};
  }
  return pairs;
}

std::array<uint64_t, 2> Block(uint64_t key, uint64_t index, uint32_t use) {
  return Blocks<uint64_t, 1>(std::array{key}, {index}, use)[0];
}

}  // namespace

Random Random::Fork(uint64_t stream) const { return Random(Block(key_, stream, 1)[0]); }

uint64_t Random::Bits(uint64_t counter) const { return Block(key_, counter / 2, 0)[counter % 2]; }

void Random::Fill(uint64_t first, std::span<uint64_t> bits) const {
  // A copy, which the stores cannot change, lets the rounds' keys be worked out once.
  const uint64_t key = key_;
  size_t done = 0;
  if (first % 2 != 0 && !bits.empty()) bits[done++] = Bits(first);
#ifdef __AVX2__
  for (; done + 32 <= bits.size(); done += 32) {
    const Quad indices = Quad{0, 2, 1, 3} + (first + done) / 2;
    const auto pairs = Blocks<Quad, 4>(std::array{key, key, key, key},
                                       {indices, indices + 4, indices + 8, indices + 12}, 0);
#pragma GCC unroll 4
    for (size_t way = 0; way < 4; ++way) {
      auto* to = reinterpret_cast<__m256i*>(&bits[done + 8 * way]);
      const auto [even, odd] = pairs[way];
      _mm256_storeu_si256(to, _mm256_unpacklo_epi64(__m256i(even), __m256i(odd)));
      _mm256_storeu_si256(to + 1, _mm256_unpackhi_epi64(__m256i(even), __m256i(odd)));
    }
  }
#endif
  for (; done + 2 <= bits.size(); done += 2) {
    const std::array<uint64_t, 2> pair = Block(key, (first + done) / 2, 0);
    bits[done] = pair[0];
    bits[done + 1] = pair[1];
  }
  if (done < bits.size()) bits[done] = Bits(first + done);
}

void Random::FillFromForks(uint64_t first, std::span<uint64_t> bits) const {
  size_t done = 0;
#ifdef __AVX2__
  const uint64_t key = key_;
  for (; done + 16 <= bits.size(); done += 16) {
    const Quad streams = Quad{0, 1, 2, 3} + first + done;
    const auto forks = Blocks<Quad, 4>(std::array{key, key, key, key},
                                       {streams, streams + 4, streams + 8, streams + 12}, 1);
    const auto pairs =
        Blocks<Quad, 4>(std::array{forks[0][0], forks[1][0], forks[2][0], forks[3][0]}, {}, 0);
    for (size_t way = 0; way < 4; ++way)
      std::memcpy(&bits[done + 4 * way], pairs[way].data(), sizeof(Quad));
  }
#endif
  for (; done < bits.size(); ++done) bits[done] = Fork(first + done).Bits(0);
}

}  // namespace assay
