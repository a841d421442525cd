#include "runner/device/cpu/cpu_identity.h"

#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <string>

#include "runner/base/machine.h"
#include "runner/base/text.h"
#include "runner/device/hardware_tags.h"

namespace assay {
namespace {

// What /proc/cpuinfo calls a vector extension.
std::string LinuxName(const std::string& tag) {
  if (tag == "amx") return "amx_tile";
  return tag == "neon" ? "asimd" : tag;
}

// Returns the fields of the first processor.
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

  // The newest extension that the processor has names its architecture.
  const std::vector<std::string> flags = Split(fields["flags"] + " " + fields["Features"], ' ');
  for (const HardwareTag& extension : ExtensionsOf(machine)) {
    if (std::ranges::count(flags, LinuxName(extension.name)) == 0) continue;
    cpu.add_tags(extension.name);
    cpu.set_architecture(machine + "-" + extension.name);
  }
  return cpu;
}

}  // namespace assay
