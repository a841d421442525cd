#include "runner/device/hardware.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "runner/base/error.h"
#include "runner/base/glob.h"
#include "runner/base/text.h"
#include "runner/device/hardware_tags.h"
#include "runner/device/machine_key.h"

namespace assay {
namespace {

constexpr int kMaxNesting = 16;
constexpr size_t kMaxLength = 1000;

// A recursive-descent parser that evaluates a condition as it reads it. It never stops early, so a
// mistake anywhere in the condition is reported on every machine.
class Condition {
 public:
  Condition(std::string_view text, const proto::Environment& environment)
      : text_(Lower(text)), rest_(text_), environment_(environment) {
    Advance();
  }

  bool Holds() {
    const bool holds = Any(0);
    if (!token_.empty()) Unexpected("a tag or an operator");
    return holds;
  }

 private:
  void Advance() {
    constexpr std::string_view kEnds = " \t\r\n()|&,!<>=";
    rest_ = Trim(rest_);
    size_t length = std::max<size_t>(rest_.find_first_of(kEnds), 1);
    if (rest_.find_first_of(kEnds) == 0) {
      for (const char* pair : {"&&", "||", "<=", ">=", "==", "!="}) {
        if (rest_.starts_with(pair)) length = 2;
      }
    }
    token_ = rest_.substr(0, length);
    rest_.remove_prefix(token_.size());
  }

  bool At(std::initializer_list<std::string_view> tokens) const {
    return std::ranges::find(tokens, token_) != tokens.end();
  }

  bool Take(std::initializer_list<std::string_view> tokens) {
    const bool taken = At(tokens);
    if (taken) Advance();
    return taken;
  }

  [[noreturn]] void Unexpected(std::string_view expected) const {
    throw InputError(fmt::format("expected {} in the hardware condition `{}`, found {}", expected,
                                 Printable(text_),
                                 token_.empty() ? "its end" : "`" + Printable(token_) + "`"));
  }

  std::string_view Word(std::string_view expected) {
    if (At({"", "and", "or"}) || token_.find_first_of("()|&,!<>=") == 0) Unexpected(expected);
    const std::string_view word = token_;
    Advance();
    return word;
  }

  bool Any(int depth) {
    bool holds = All(depth);
    while (Take({"|", "||", "or"})) holds = All(depth) || holds;
    return holds;
  }

  bool All(int depth) {
    std::vector<HardwareTag> required;
    bool holds = Term(depth, required);
    while (Take({"&", "&&", "and", ","}) || !At({"", ")", "|", "||", "or"})) {
      holds = Term(depth, required) && holds;
    }
    return holds;
  }

  bool Term(int depth, std::vector<HardwareTag>& required) {
    if (depth > kMaxNesting) Unexpected(fmt::format("at most {} levels", kMaxNesting));
    if (Take({"!", "not"})) {
      std::vector<HardwareTag> negated;
      return !Term(depth + 1, negated);
    }
    if (Take({"("})) {
      const bool holds = Any(depth + 1);
      if (!Take({")"})) Unexpected("`)`");
      return holds;
    }
    const std::string word(Word("a tag"));
    const std::string_view relation = token_;
    if (Take({"<", "<=", ">", ">=", "=", "==", "!="})) {
      return Compare(word, relation, Word("a version"));
    }
    const HardwareTag tag = ParseHardwareTag(word);
    for (const HardwareTag& other : required) {
      if (!Exclusive(other, tag)) continue;
      throw InputError(fmt::format("no device is both {0} and {1}; for either, write `{0} | {1}`",
                                   other.name, tag.name));
    }
    required.push_back(tag);
    return HasTag(environment_, tag);
  }

  bool Compare(const std::string& key, std::string_view relation, std::string_view value) const {
    if ((key == "model" || key == "arch") && relation.find_first_of("<>") != 0) {
      const std::string& held = key == "model" ? environment_.model() : environment_.architecture();
      return GlobMatch(value, Lower(held)) == (relation != "!=");
    }
    const std::vector<int> wanted = ParseHardwareVersion(key, value);
    std::vector<int> held = HardwareVersion(environment_, key);
    if (held.empty()) return false;
    held.resize(wanted.size());  // So that cudnn==9 holds for 9.1.
    if (held == wanted) return relation.ends_with('=') && relation != "!=";
    return relation == "!=" || relation.starts_with(held < wanted ? '<' : '>');
  }

  std::string text_;
  std::string_view rest_;
  std::string_view token_;  // Empty at the end.
  const proto::Environment& environment_;
};

using Kind = HardwareTag::Kind;

// The architectures of well-known GPUs, so that `--hardware h100` needs no `sm_90`.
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

bool HardwareMatches(std::string_view condition, const proto::Environment& environment) {
  if (condition.size() > kMaxLength) {
    throw InputError(fmt::format("expected a hardware condition of at most {} bytes, found {}",
                                 kMaxLength, condition.size()));
  }
  return Trim(condition).empty() || Condition(condition, environment).Holds();
}

std::string DescribeHardware(const proto::Environment& environment) {
  std::vector<std::string> words(environment.tags().begin(), environment.tags().end());
  const std::string model = GpuModelTag(environment);
  if (!model.empty() && std::ranges::count(words, model) == 0) words.push_back(model);
  for (const auto& [name, version] : SoftwareVersions(environment))
    words.push_back(name + "=" + version);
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
