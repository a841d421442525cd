// Where tests find the project's files, and folders for their own.
#ifndef ASSAY_TESTS_SUPPORT_PATHS_H_
#define ASSAY_TESTS_SUPPORT_PATHS_H_

#include <filesystem>
#include <string>
#include <string_view>

namespace assay::test {

std::filesystem::path SourceFolder();
std::filesystem::path BuildFolder();
std::string Compiler();
// The path of a plugin made by assay_add_test_plugin.
std::string TestPlugin(std::string_view name);

std::string Contents(const std::filesystem::path& file);

// A new, empty folder, removed with this object.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ / name; }
  // Makes the folders on the way, and returns the file's path.
  std::string Write(std::string_view name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

}  // namespace assay::test

#endif  // ASSAY_TESTS_SUPPORT_PATHS_H_
