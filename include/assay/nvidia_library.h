// Opens one of NVIDIA's libraries when a kernel first needs it. A plugin that does so loads
// quickly, and on machines that lack the library.
#ifndef ASSAY_NVIDIA_LIBRARY_H_
#define ASSAY_NVIDIA_LIBRARY_H_

#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

namespace assay {
namespace internal {

// Patterns for the folders that a toolkit or pip may have put NVIDIA's libraries in.
inline std::vector<std::string> NvidiaFolders() {
  const std::string pip = "/lib/python3*/*-packages/nvidia/*/lib";
  const std::pair<const char*, std::string> places[] = {
      {"CUDA_HOME", "/lib64"},  {"PYTHONPATH", "/nvidia/*/lib"}, {"VIRTUAL_ENV", pip},
      {"CONDA_PREFIX", "/lib"}, {"CONDA_PREFIX", pip},           {"PATH", "/.." + pip},
      {"HOME", "/.local" + pip}};
  std::vector<std::string> folders;
  for (const auto& [variable, suffix] : places) {
    const char* value = std::getenv(variable);
    const std::string list = value != nullptr ? value : "";
    for (size_t start = 0, end = 0; start < list.size(); start = end + 1) {
      end = std::min(list.find(':', start), list.size());
      // A relative folder would load code from wherever the command happens to run.
      if (list[start] == '/') folders.push_back(list.substr(start, end - start) + suffix);
    }
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

}  // namespace internal

// `name` is a file's name, such as "libcublas.so.13". The loader's own search comes first. Returns
// a handle for dlsym, or null with the reason in `error`.
inline void* OpenNvidiaLibrary(const std::string& name, std::string& error) {
  if (void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) return library;
  error = dlerror();
  if (error.rfind(name + ": cannot open", 0) == 0) {
    error = name + " was not found; add its folder to LD_LIBRARY_PATH";
  }
  void* library = nullptr;
  for (const std::string& folder : internal::NvidiaFolders()) {
    glob_t found = {};
    if (glob((folder + "/" + name).c_str(), 0, nullptr, &found) == 0) {
      library = dlopen(found.gl_pathv[0], RTLD_LAZY | RTLD_LOCAL);
      if (library == nullptr) error = dlerror();
    }
    globfree(&found);
    if (library != nullptr) break;
  }
  return library;
}

}  // namespace assay

#endif  // ASSAY_NVIDIA_LIBRARY_H_
