#include "runner/base/install.h"

#include <dlfcn.h>

namespace assay {

std::filesystem::path LibraryFile() {
  // Once, as dladdr goes through every symbol.
  static const std::filesystem::path file = [] {
    Dl_info library = {};
    dladdr(reinterpret_cast<void*>(&LibraryFile), &library);
    return std::filesystem::canonical(library.dli_fname);
  }();
  return file;
}

std::filesystem::path InstallFolder() { return LibraryFile().parent_path().parent_path(); }

std::filesystem::path PrivateFolder() { return LibraryFile().parent_path() / "assay"; }

std::filesystem::path DataFolder() { return InstallFolder() / "share" / "assay"; }

const char* Version() { return ASSAY_VERSION; }

}  // namespace assay
