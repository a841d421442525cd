// The header of a .npy file, in format versions 1 to 3.
#ifndef ASSAY_RUNNER_BASE_FILES_NPY_HEADER_H_
#define ASSAY_RUNNER_BASE_FILES_NPY_HEADER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr size_t kMaxNpyHeaderBytes = 65536;
inline constexpr size_t kMaxNpyRank = 32;

struct NpyHeader {
  char kind = 'f';  // NumPy's letter: f, i, u, b or V.
  size_t element_bytes = 0;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
  size_t elements = 1;
  size_t data_offset = 0;
};

// `start` has the file's first kMaxNpyHeaderBytes, or all of it. Throws InputError, also when the
// data that the header describes is not the rest of the file.
NpyHeader ParseNpyHeader(std::string_view start, size_t file_bytes, const std::string& name);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_NPY_HEADER_H_
