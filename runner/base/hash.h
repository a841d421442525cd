// A 64-bit hash that is the same on every machine and in every release.
#ifndef ASSAY_RUNNER_BASE_HASH_H_
#define ASSAY_RUNNER_BASE_HASH_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace assay {

uint64_t Hash(std::span<const std::byte> bytes, uint64_t seed = 0);
inline uint64_t Hash(std::string_view text, uint64_t seed = 0) {
  return Hash(std::as_bytes(std::span(text)), seed);
}
std::string HashText(uint64_t hash);
// Empty for a file that cannot be read.
std::string HashOfFile(const std::string& path);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_HASH_H_
