// Finds ONNX's standard tests on disk, for --onnx-tests.
#ifndef ASSAY_RUNNER_ONNX_TEST_FOLDERS_H_
#define ASSAY_RUNNER_ONNX_TEST_FOLDERS_H_

#include <filesystem>
#include <vector>

namespace assay {

// One of ONNX's standard tests: a model beside test_data_set_N folders of inputs and outputs.
struct TestFolder {
  std::filesystem::path folder;
  std::filesystem::path model;  // model.onnx, or else the folder's only .onnx file.
  std::vector<std::filesystem::path> data_sets;
};

// Returns `root` if it is a test folder, or else those at any depth below it, in order. Throws
// InputError if there are none.
std::vector<TestFolder> FindTestFolders(const std::filesystem::path& root);

}  // namespace assay

#endif  // ASSAY_RUNNER_ONNX_TEST_FOLDERS_H_
