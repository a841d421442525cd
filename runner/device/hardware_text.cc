#include "runner/device/hardware_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/device/hardware_tags.h"

namespace assay {
namespace {

using Kind = HardwareTag::Kind;

constexpr auto kSmOfModel = std::to_array<std::pair<std::string_view, const char*>>({
    {"v100", "70"},
    {"t4", "75"},
    {"a100", "80"},
    {"a30", "80"},
    {"a10", "86"},
    {"a10g", "86"},
    {"a40", "86"},
    {"l4", "89"},
    {"l40", "89"},
    {"l40s", "89"},
    {"h100", "90"},
    {"h200", "90"},
    {"gh200", "90"},
    {"b200", "100"},
    {"gb200", "100"},
});

void AddTag(const HardwareTag& tag, std::vector<HardwareTag>& tags) {
  for (const HardwareTag& other : tags) {
    if (other.name == tag.name) return;
    if (Exclusive(other, tag)) {
      throw InputError(fmt::format("no device is both {} and {}", other.name, tag.name));
    }
  }
  tags.push_back(tag);
}

proto::Environment ImagineGpu(std::vector<HardwareTag> tags, proto::Environment gpu) {
  for (const char* implied : {"cuda", "gpu", "nvidia"}) AddTag(ParseHardwareTag(implied), tags);
  if (const auto model = std::ranges::find(tags, Kind::kGpuModel, &HardwareTag::kind);
      model != tags.end()) {
    gpu.set_model(model->name);
  }
  for (const auto& [model, sm] : kSmOfModel) {
    if (model == gpu.model()) AddTag(ParseHardwareTag(std::string("sm_") + sm), tags);
  }
  const auto sm = std::ranges::find(tags, Kind::kSm, &HardwareTag::kind);
  if (sm == tags.end()) throw InputError("the GPU needs an architecture; add one such as sm_90");
  gpu.set_device("cuda");
  gpu.set_architecture(sm->name);
  (*gpu.mutable_versions())["sm"] = sm->name.substr(3);
  for (const HardwareTag& tag : tags) gpu.add_tags(tag.name);
  return gpu;
}

proto::Environment ImagineCpu(std::vector<HardwareTag> tags) {
  proto::Environment cpu;
  cpu.set_device("cpu");
  std::string machine = "x86_64";
  for (const HardwareTag& tag : tags) machine = tag.machine.empty() ? machine : tag.machine;
  AddTag(ParseHardwareTag("cpu"), tags);
  AddTag(ParseHardwareTag(machine), tags);
  // An extension brings all the older ones, and the newest names the architecture.
  std::vector<HardwareTag> extensions = ExtensionsOf(machine);
  while (!extensions.empty() &&
         std::ranges::count(tags, extensions.back().name, &HardwareTag::name) == 0) {
    extensions.pop_back();
  }
  for (const HardwareTag& extension : extensions) AddTag(extension, tags);
  cpu.set_architecture(extensions.empty() ? machine : machine + "-" + extensions.back().name);
  for (const HardwareTag& tag : tags) cpu.add_tags(tag.name);
  return cpu;
}

}  // namespace

std::string DescribeHardware(const proto::Environment& environment) {
  std::vector<std::string> words(environment.tags().begin(), environment.tags().end());
  const std::string model = GpuModelTag(environment);
  if (!model.empty() && std::ranges::count(words, model) == 0) words.push_back(model);
  const std::map<std::string, std::string> versions(environment.versions().begin(),
                                                    environment.versions().end());
  for (const auto& [name, version] : versions) {
    if (name != "sm") words.push_back(name + "=" + version);
  }
  if (words.empty()) return environment.device() + ": not on this machine";
  return Printable(fmt::format("{}: {} ({}); tags: {}", environment.device(),
                               environment.model().empty() ? "any model" : environment.model(),
                               environment.architecture(), fmt::join(words, " ")));
}

std::vector<proto::Environment> ImagineHardware(std::string_view tags) {
  std::string spaced = Lower(tags);
  std::ranges::replace(spaced, ',', ' ');
  std::vector<HardwareTag> cpu_tags;
  std::vector<HardwareTag> gpu_tags;
  proto::Environment gpu;
  for (const std::string& word : Split(spaced, ' ')) {
    if (word.empty()) continue;
    if (word.find_first_of("<>!|&()") != std::string::npos) {
      throw InputError(fmt::format(
          "expected the tags of one machine, such as 'h100 cuda=12.4', found the condition `{}`",
          Printable(word)));
    }
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      const std::string key = word.substr(0, equals);
      const std::vector<int> version = ParseHardwareVersion(key, word.substr(word.rfind('=') + 1));
      (*gpu.mutable_versions())[key] = fmt::format("{}", fmt::join(version, "."));
      if (key == "sm") AddTag(ParseHardwareTag(fmt::format("sm_{}", version[0])), gpu_tags);
      continue;
    }
    const HardwareTag tag = ParseHardwareTag(word);
    const bool of_cpu =
        !tag.machine.empty() || tag.name == "cpu" || tag.name == "intel" || tag.name == "amd";
    AddTag(tag, of_cpu ? cpu_tags : gpu_tags);
  }
  std::vector<proto::Environment> environments;
  if (!cpu_tags.empty()) environments.push_back(ImagineCpu(cpu_tags));
  if (!gpu_tags.empty() || !gpu.versions().empty())
    environments.push_back(ImagineGpu(gpu_tags, gpu));
  if (environments.empty()) throw InputError("expected tags such as 'h100 cuda=12.4', found none");
  return environments;
}

}  // namespace assay
