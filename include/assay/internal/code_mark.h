// Names an instruction by its file and offset, as in `<code /tmp/acme.so+0x1a2b>`. A worker or a
// plugin puts such marks into messages, and the runner turns them into source lines.
#ifndef ASSAY_INTERNAL_CODE_MARK_H_
#define ASSAY_INTERNAL_CODE_MARK_H_

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstdint>
#include <cstdio>

namespace assay::internal {

// It allocates nothing, so the handler of a crash can call it.
inline std::array<char, 1024> CodeMark(const void* instruction) {
  Dl_info found = {};
  link_map* module = nullptr;
  dladdr1(instruction, &found, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  std::array<char, 1024> mark = {};
  std::snprintf(
      mark.data(), mark.size(), "<code %s+0x%zx>", module != nullptr ? found.dli_fname : "",
      reinterpret_cast<uintptr_t>(instruction) - (module != nullptr ? module->l_addr : 0));
  return mark;
}

}  // namespace assay::internal

#endif  // ASSAY_INTERNAL_CODE_MARK_H_
