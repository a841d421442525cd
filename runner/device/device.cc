#include "runner/device/device.h"

#include "runner/base/fault.h"
#include "runner/device/cpu_device.h"

namespace assay {

std::unique_ptr<Device> OpenDevice(std::string_view name) {
  if (name == "cpu") return std::make_unique<CpuDevice>();
  throw Fault(proto::UNAVAILABLE, "this build has no support for it");
}

}  // namespace assay
