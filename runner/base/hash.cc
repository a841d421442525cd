#include "runner/base/hash.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace assay {

uint64_t Hash(std::span<const std::byte> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string HashText(uint64_t hash) { return fmt::format("{:016x}", hash); }

}  // namespace assay
