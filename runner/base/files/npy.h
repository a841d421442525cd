// NumPy's .npy files, in format versions 1 to 3. These functions throw InputError.
#ifndef ASSAY_RUNNER_BASE_FILES_NPY_H_
#define ASSAY_RUNNER_BASE_FILES_NPY_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

inline constexpr size_t kMaxNpyHeaderBytes = 65536;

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

// Readers take floats, integers and bools in either byte order and either axis order. Two raw bytes
// (`V2`), which is how NumPy saves ml_dtypes.bfloat16, are read as bf16.

// These read only the header, and check it against the file's size.
std::vector<int64_t> ReadNpyShape(const std::filesystem::path& file);
NpyHeader ReadNpyHeader(const std::filesystem::path& file);
// Fills `values`, which must have the array's size, in row-major order.
void ReadNpy(const std::filesystem::path& file, std::span<double> values);
// Writes float64, which holds every dtype exactly.
void WriteNpy(const std::filesystem::path& file, std::span<const int64_t> shape,
              std::span<const double> values);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_NPY_H_
