#include "runner/device/machine_key.h"

#include <fmt/core.h>
#include <google/protobuf/text_format.h>

#include <tuple>

#include "runner/base/text.h"

namespace assay {

MachineKey::MachineKey(const proto::Environment& environment, Detail detail) {
  switch (detail) {
    case kNothing:
      break;
    case kHardware:
      text_ = environment.model() + '\n' + environment.architecture();
      break;
    case kSpeed:
      text_ = Printable(
          fmt::format("{} ({}{})", environment.model(), environment.architecture(),
                      environment.cores() == 0 ? "" : ", " + Count(environment.cores(), "core")));
      break;
    case kSoftware:
      text_ = environment.model() + '\n' + environment.architecture();
      for (const auto& [name, version] : SoftwareVersions(environment))
        text_ += fmt::format("\n{}={}", name, version);
      break;
    case kEverything:
      proto::Environment lasting = environment;
      lasting.clear_most_jobs();
      std::ignore = google::protobuf::TextFormat::PrintToString(lasting, &text_);
  }
}

bool MachineKey::MayBeSameHardware(const proto::Environment& a, const proto::Environment& b) {
  const auto agree = [](const std::string& one, const std::string& other) {
    return one.empty() || other.empty() || one == other;
  };
  return agree(a.model(), b.model()) && agree(a.architecture(), b.architecture());
}

std::map<std::string, std::string> SoftwareVersions(const proto::Environment& environment) {
  std::map<std::string, std::string> versions(environment.versions().begin(),
                                              environment.versions().end());
  versions.erase("sm");
  return versions;
}

}  // namespace assay
