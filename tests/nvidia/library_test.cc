#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "assay/nvidia_library.h"
#include "tests/support/paths.h"

namespace assay {
namespace {

using testing::HasSubstr;

class NvidiaLibrary : public testing::Test {
 protected:
  ~NvidiaLibrary() override { setenv("PATH", path_.c_str(), 1); }

  // Makes a Python environment whose programs are on the PATH.
  std::string Install(const std::string& name) {
    setenv("PATH", (path_ + ":" + (folder_ / "bin")).c_str(), 1);
    folder_.Write("bin/python3", "");
    return folder_.Write("lib/python3.12/site-packages/nvidia/cu13/lib/" + name, "no library");
  }

  std::string error_;

 private:
  std::string path_ = std::getenv("PATH");
  test::TempFolder folder_;
};

TEST_F(NvidiaLibrary, IsFoundAmongPipsPackages) {
  // Any shared library will do.
  std::filesystem::copy_file(test::BuildFolder() / "tests/scripted/libcuda.so.1",
                             Install("libacme.so.1"),
                             std::filesystem::copy_options::overwrite_existing);
  EXPECT_NE(OpenNvidiaLibrary("libacme.so.1", error_), nullptr) << error_;
}

TEST_F(NvidiaLibrary, SaysWhyItDoesNotLoad) {
  EXPECT_EQ(OpenNvidiaLibrary("libacme.so.2", error_), nullptr);
  EXPECT_EQ(error_, "libacme.so.2 was not found; add its folder to LD_LIBRARY_PATH");
  Install("libacme.so.2");
  EXPECT_EQ(OpenNvidiaLibrary("libacme.so.2", error_), nullptr);
  EXPECT_THAT(error_, HasSubstr("nvidia/cu13/lib/libacme.so.2: "));
}

}  // namespace
}  // namespace assay
