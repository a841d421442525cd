#include "sim/wording.h"

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "assay/internal/code_mark.h"

namespace assay::sim {

std::string Text(uint3 index) {
  return "(" + std::to_string(index.x) + "," + std::to_string(index.y) + "," +
         std::to_string(index.z) + ")";
}

std::string Text(dim3 size) {
  return std::to_string(size.x) + "x" + std::to_string(size.y) + "x" + std::to_string(size.z);
}

std::string Text(Site site) {
  const char* slash = std::strrchr(site.file, '/');
  return (slash != nullptr ? slash + 1 : site.file) + (":" + std::to_string(site.line));
}

std::string Hex(uint64_t number) {
  std::array<char, 24> text = {};
  std::snprintf(text.data(), text.size(), "0x%08" PRIx64, number);
  return text.data();
}

std::string At(Site site) { return site.file == nullptr ? "" : " at " + Text(site); }

std::string MarkOf(const void* address) {
  return internal::CodeMark(static_cast<const char*>(address) - 1).data();
}

void Note(const std::string& text) { std::fprintf(stderr, "note: %s\n", text.c_str()); }

uint3 Unflatten(uint64_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

}  // namespace assay::sim
