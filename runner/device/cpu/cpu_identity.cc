#include "runner/device/cpu/cpu_identity.h"

#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <string>

#include "runner/base/machine.h"
#include "runner/base/text.h"

namespace assay {
namespace {

// The first processor's fields.
std::map<std::string, std::string> ReadCpuInfo() {
  std::map<std::string, std::string> fields;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    fields.emplace(Trim(line.substr(0, colon)), Printable(Trim(line.substr(colon + 1))));
  }
  return fields;
}

}  // namespace

proto::Environment IdentifyCpu() {
  std::map<std::string, std::string> fields = ReadCpuInfo();
  utsname system = {};
  uname(&system);
  const std::string machine = system.machine;

  proto::Environment cpu;
  cpu.set_device("cpu");
  cpu.set_model(fields.contains("model name") ? fields["model name"] : machine);
  cpu.set_architecture(machine);
  cpu.set_cores(UsableCores());
  cpu.set_host(Printable(system.nodename));
  cpu.add_tags("cpu");
  cpu.add_tags(machine);
  if (fields["vendor_id"] == "GenuineIntel") cpu.add_tags("intel");
  if (fields["vendor_id"] == "AuthenticAMD") cpu.add_tags("amd");

  // Each as the kernel names it and as a tag. The last one present names the architecture.
  using Extension = std::pair<const char*, const char*>;
  const std::vector<std::string> flags = Split(fields["flags"] + " " + fields["Features"], ' ');
  for (const auto& [flag, tag] : {Extension{"sse4_2", "sse4_2"},
                                  {"avx", "avx"},
                                  {"f16c", "f16c"},
                                  {"fma", "fma"},
                                  {"avx2", "avx2"},
                                  {"avx512f", "avx512f"},
                                  {"avx512_bf16", "avx512_bf16"},
                                  {"avx512_fp16", "avx512_fp16"},
                                  {"amx_tile", "amx"},
                                  {"asimd", "neon"},
                                  {"sve", "sve"},
                                  {"sve2", "sve2"}}) {
    if (std::ranges::find(flags, flag) == flags.end()) continue;
    cpu.add_tags(tag);
    cpu.set_architecture(machine + "-" + tag);
  }
  return cpu;
}

}  // namespace assay
