// Any bytes are either read as an array, every element of it, or refused with a printable message.
#include <cstdlib>
#include <string>

#include "runner/base/error.h"
#include "runner/base/files/npy.h"
#include "runner/base/handles.h"
#include "runner/base/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const assay::Fd memory(memfd_create("npy", 0));
  if (write(memory.get(), data, size) != static_cast<ssize_t>(size)) std::abort();
  const std::string file = "/proc/self/fd/" + std::to_string(memory.get());
  try {
    const assay::NpyHeader header = assay::ReadNpyHeader(file);
    if (header.elements > size) std::abort();
    // No element of another type than f8 decodes to this.
    constexpr double kUnread = 1e300;
    std::vector<double> values(header.elements, kUnread);
    assay::ReadNpy(file, values);
    for (const double value : values) {
      if (value == kUnread && header.element_bytes < 8) std::abort();
    }
  } catch (const assay::InputError& error) {
    if (assay::Printable(error.what()) != error.what()) std::abort();
  }
  return 0;
}
