#include "runner/base/files/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>

#include "assay/half.h"
#include "runner/base/error.h"
#include "runner/base/files/atomic_file.h"
#include "runner/base/files/text_file.h"
#include "runner/base/handles.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

NpyHeader Open(const fs::path& file, std::ifstream& stream) {
  std::error_code error;
  const size_t size = fs::file_size(file, error);
  if (!error) stream.open(file, std::ios::binary);
  std::string start(error ? 0 : std::min(size, kMaxNpyHeaderBytes), '\0');
  if (error || !stream.read(start.data(), static_cast<std::streamsize>(start.size()))) {
    const std::string why = error ? error.message() : std::strerror(errno);
    throw InputError(fmt::format("cannot read {}: {}", Shown(file), why));
  }
  return ParseNpyHeader(start, size, Shown(file));
}

double DecodeElement(const NpyHeader& header, const char* bytes) {
  const size_t size = header.element_bytes;
  uint64_t bits = 0;
  for (size_t i = 0; i < size; ++i) {
    bits = (bits << 8U) | static_cast<uint8_t>(bytes[header.big_endian ? i : size - 1 - i]);
  }
  const size_t unused = 64 - 8 * size;
  switch (header.kind) {
    case 'b':
      return bits == 0 ? 0 : 1;
    case 'u':
      return static_cast<double>(bits);
    case 'i':
      return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
    case 'V':
      return std::bit_cast<float>(static_cast<uint32_t>(bits << 16U));
    default:
      if (size == 2) return static_cast<float>(std::bit_cast<f16>(static_cast<uint16_t>(bits)));
      if (size == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
      return std::bit_cast<double>(bits);
  }
}

// Gives the row-major position of each element of the file in turn.
class Positions {
 public:
  explicit Positions(const NpyHeader& header) {
    int64_t stride = 1;
    for (size_t axis = header.shape.size(); axis-- > 0;) {
      axes_.push_back({header.shape[axis], stride});
      stride *= header.shape[axis];
    }
    if (header.fortran_order) std::ranges::reverse(axes_);
  }

  int64_t Next() {
    const int64_t current = position_;
    for (Axis& axis : axes_) {
      position_ += axis.stride;
      if (++axis.index < axis.size) break;
      position_ -= axis.size * axis.stride;
      axis.index = 0;
    }
    return current;
  }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
    int64_t index = 0;
  };

  std::vector<Axis> axes_;  // The fastest in the file first.
  int64_t position_ = 0;
};

}  // namespace

std::vector<int64_t> ReadNpyShape(const fs::path& file) { return ReadNpyHeader(file).shape; }

NpyHeader ReadNpyHeader(const fs::path& file) {
  std::ifstream stream;
  return Open(file, stream);
}

void ReadNpy(const fs::path& file, std::span<double> values) {
  std::ifstream stream;
  const NpyHeader header = Open(file, stream);
  if (header.elements != values.size()) {
    throw InputError(fmt::format("{}: expected {} elements, found {}", Shown(file), values.size(),
                                 header.elements));
  }
  stream.seekg(static_cast<std::streamoff>(header.data_offset));
  Positions positions(header);
  std::string block;
  for (size_t left = header.elements * header.element_bytes; left > 0; left -= block.size()) {
    block.resize(std::min<size_t>(left, 65536));
    if (!stream.read(block.data(), static_cast<std::streamsize>(block.size()))) {
      throw InputError(fmt::format("{}: the file was cut short while it was read", Shown(file)));
    }
    for (size_t at = 0; at < block.size(); at += header.element_bytes) {
      values[positions.Next()] = DecodeElement(header, &block[at]);
    }
  }
}

void WriteNpy(const fs::path& file, std::span<const int64_t> shape,
              std::span<const double> values) {
  std::string header =
      fmt::format("{{'descr': '{}f8', 'fortran_order': False, 'shape': ({}{}), }}",
                  std::endian::native == std::endian::big ? '>' : '<',
                  fmt::join(shape.begin(), shape.end(), ", "), shape.size() == 1 ? "," : "");
  constexpr size_t kPrefix = 10;
  header.resize(RoundUp(kPrefix + header.size() + 1, 64) - kPrefix, ' ');
  header.back() = '\n';
  std::string bytes(kNpyMagic);
  bytes += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  bytes += header;
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  WriteAtomically(file, bytes);
}

}  // namespace assay
