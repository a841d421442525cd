#include "runner/base/files/npy_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <charconv>

#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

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

}  // namespace

NpyHeader ParseNpyHeader(std::string_view start, size_t file_bytes, const std::string& name) {
  try {
    return Parse(start, file_bytes);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name, Printable(error.what())));
  }
}

}  // namespace assay
