#include "runner/base/install.h"

#include <dlfcn.h>

namespace assay {
namespace {

std::filesystem::path LibraryFolder() {
  Dl_info library = {};
  dladdr(reinterpret_cast<void*>(&LibraryFolder), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path();
}

}  // namespace

std::filesystem::path InstallFolder() { return LibraryFolder().parent_path(); }

std::filesystem::path PrivateFolder() { return LibraryFolder() / "assay"; }

std::filesystem::path DataFolder() { return InstallFolder() / "share" / "assay"; }

const char* Version() { return ASSAY_VERSION; }

}  // namespace assay
