// NumPy's .npy files. These functions throw InputError.
#ifndef ASSAY_RUNNER_BASE_FILES_NPY_H_
#define ASSAY_RUNNER_BASE_FILES_NPY_H_

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "runner/base/files/npy_header.h"

namespace assay {

// Readers take floats, integers and bools in either byte order and either axis order. Two raw bytes
// (`V2`), which is how NumPy saves ml_dtypes.bfloat16, are read as bf16.

// Checks the header against the file's size.
std::vector<int64_t> ReadNpyShape(const std::filesystem::path& file);
NpyHeader ReadNpyHeader(const std::filesystem::path& file);
// Fills `values`, which must have the array's size, in row-major order.
void ReadNpy(const std::filesystem::path& file, std::span<double> values);
// Writes float64, which holds every dtype exactly.
void WriteNpy(const std::filesystem::path& file, std::span<const int64_t> shape,
              std::span<const double> values);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_NPY_H_
