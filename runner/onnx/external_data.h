// Tensors that a model keeps in other files.
#ifndef ASSAY_RUNNER_ONNX_EXTERNAL_DATA_H_
#define ASSAY_RUNNER_ONNX_EXTERNAL_DATA_H_

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace assay::importer {

// Checks the place that a tensor's external_data entries give, and returns what reads its `bytes`
// from there later. The place must be a regular file inside `folder`, also after symbolic links are
// followed. Both throw InputError.
std::function<void(std::byte*)> ExternalData(const std::filesystem::path& folder,
                                             const std::map<std::string, std::string>& entries,
                                             size_t bytes);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_EXTERNAL_DATA_H_
