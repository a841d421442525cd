#include "tests/support/paths.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "runner/base/install.h"

namespace assay::test {

std::filesystem::path SourceFolder() { return ASSAY_SOURCE_DIR; }

std::filesystem::path BuildFolder() { return PrivateFolder().parent_path().parent_path(); }

std::string Compiler() { return ASSAY_COMPILER; }

std::string TestPlugin(std::string_view name) {
  return BuildFolder() / "tests" / "plugins" / (std::string(name) + ".so");
}

std::string Contents(const std::filesystem::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  return contents.str();
}

TempFolder::TempFolder() {
  std::string name = std::filesystem::temp_directory_path() / "assay-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::Write(std::string_view name, std::string_view contents) const {
  const std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

}  // namespace assay::test
