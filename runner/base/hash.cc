#include "runner/base/hash.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <fstream>

namespace assay {

uint64_t Hash(std::span<const std::byte> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string HashText(uint64_t hash) { return fmt::format("{:016x}", hash); }

std::string HashOfFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return "";
  uint64_t hash = 0;
  for (std::string chunk(size_t{1} << 20U, 0); file;) {
    file.read(chunk.data(), std::ssize(chunk));
    hash = Hash(std::string_view(chunk).substr(0, file.gcount()), hash);
  }
  return HashText(hash);
}

}  // namespace assay
