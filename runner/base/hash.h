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
// Sixteen hexadecimal digits.
std::string HashText(uint64_t hash);
// The hash of a file's contents as text, or nothing if it cannot be read.
std::string HashOfFile(const std::string& path);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_HASH_H_
