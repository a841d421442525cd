#include "runner/base/files/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>

#include "assay/half.h"
#include "runner/base/error.h"
#include "runner/base/files/atomic_file.h"
#include "runner/base/files/text_file.h"
#include "runner/base/handles.h"
#include "runner/base/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kMaxNpyRank = 32;

// What follows `'key':` in the header, which is a Python dictionary.
std::string_view ValueOf(std::string_view header, std::string_view key) {
  for (const char quote : {'\'', '"'}) {
    const size_t at = header.find(fmt::format("{0}{1}{0}", quote, key));
    if (at == std::string_view::npos) continue;
    const std::string_view rest = Trim(header.substr(at + key.size() + 2));
    if (rest.starts_with(':')) return Trim(rest.substr(1));
  }
  throw InputError(fmt::format("the header has no `{}`; save the array again", key));
}

void ParseType(std::string_view value, NpyHeader& header) {
  const bool quoted = value.starts_with('\'') || value.starts_with('"');
  const std::string_view type = quoted ? value.substr(1, value.find(value[0], 1) - 1) : "records";
  std::string_view code = type;
  header.big_endian =
      code.starts_with('>') || (std::endian::native == std::endian::big && !code.starts_with('<'));
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (const std::string_view known :
       {"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1", "V2"}) {
    if (code != known) continue;
    header.kind = code[0];
    header.element_bytes = code[1] - '0';
    return;
  }
  throw InputError(
      fmt::format("expected an array of floats, integers or bools, found the type `{}`; save it as "
                  "numpy.float32",
                  type.substr(0, 20)));
}

std::vector<int64_t> ParseShape(std::string_view value) {
  const size_t close = value.find(')');
  const auto malformed = [&] {
    return InputError(fmt::format("expected a shape such as (2, 3) in the header, found `{}`",
                                  value.substr(0, std::min<size_t>(close, 40))));
  };
  if (!value.starts_with('(') || close == std::string_view::npos) throw malformed();
  std::vector<std::string> parts = Split(Trim(value.substr(1, close - 1)), ',');
  if (!parts.empty() && parts.back().empty()) parts.pop_back();
  if (parts.size() > kMaxNpyRank) {
    throw InputError(fmt::format("expected at most {} axes, found {}", kMaxNpyRank, parts.size()));
  }
  std::vector<int64_t> shape;
  for (const std::string& part : parts) {
    std::string_view digits = Trim(part);
    if (digits.ends_with('L')) digits.remove_suffix(1);  // From Python 2.
    int64_t dim = -1;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), dim);
    if (parsed.ptr != digits.data() + digits.size() || dim < 0) throw malformed();
    shape.push_back(dim);
  }
  return shape;
}

// Returns the dictionary, and sets where the data starts.
std::string_view FindDictionary(std::string_view start, size_t& data_offset) {
  if (start.starts_with("PK")) {
    throw InputError(
        "expected a .npy file, found a zip archive, as numpy.savez and torch.save write; save each "
        "array with numpy.save");
  }
  if (start.starts_with("version https://git-lfs")) {
    throw InputError("expected a .npy file, found a Git LFS pointer; run `git lfs pull`");
  }
  if (start.size() < 12 || !start.starts_with(kNpyMagic)) {
    throw InputError("expected a .npy file, found no NumPy header; save it with numpy.save");
  }
  const auto byte = [&](size_t i) -> size_t { return static_cast<uint8_t>(start[i]); };
  if (byte(6) < 1 || byte(6) > 3) {
    throw InputError(fmt::format("expected .npy format version 1, 2 or 3, found {}", byte(6)));
  }
  const size_t prefix = byte(6) == 1 ? 10 : 12;
  data_offset = prefix;
  for (size_t i = 8; i < prefix; ++i) data_offset += byte(i) << (8 * (i - 8));
  if (data_offset > kMaxNpyHeaderBytes) {
    throw InputError(fmt::format("expected a header of at most {}, found one of {}",
                                 FormatBytes(kMaxNpyHeaderBytes), FormatBytes(data_offset)));
  }
  if (data_offset > start.size()) throw InputError("the file ends in its header; copy it again");
  return start.substr(prefix, data_offset - prefix);
}

NpyHeader Parse(std::string_view start, size_t file_bytes) {
  NpyHeader header;
  const std::string_view dictionary = FindDictionary(start, header.data_offset);
  ParseType(ValueOf(dictionary, "descr"), header);
  header.shape = ParseShape(ValueOf(dictionary, "shape"));
  const std::string_view order = ValueOf(dictionary, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) {
    throw InputError("expected True or False for `fortran_order` in the header");
  }

  // Empty axes count as 1 here, so that no product of some of the axes overflows either.
  double extent = 1;
  for (const int64_t dim : header.shape) {
    extent *= static_cast<double>(std::max<int64_t>(dim, 1));
    header.elements *= static_cast<size_t>(dim);
  }
  const std::string shape = fmt::format("({})", fmt::join(header.shape, ", "));
  if (extent > 0x1p53) {
    throw InputError(fmt::format("expected at most 2^53 elements, found the shape {}", shape));
  }
  const size_t needed = header.elements * header.element_bytes;
  const size_t found = file_bytes - header.data_offset;
  if (needed != found) {
    throw InputError(fmt::format(
        "the shape {} needs {} of data, found {}; {}", shape, Count(needed, "byte"), found,
        found < needed ? "the file is cut short, so copy it again" : "save one array to a file"));
  }
  return header;
}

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

NpyHeader ParseNpyHeader(std::string_view start, size_t file_bytes, const std::string& name) {
  try {
    return Parse(start, file_bytes);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name, Printable(error.what())));
  }
}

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
