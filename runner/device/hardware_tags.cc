#include "runner/device/hardware_tags.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"

namespace assay {
namespace {

using Kind = HardwareTag::Kind;

constexpr std::string_view kDigits = "0123456789";

struct KnownTag {
  const char* name;
  Kind kind;
  const char* machine = "";
  const char* other_name = "";
};

constexpr auto kKnownTags = std::to_array<KnownTag>({
    {"cpu", Kind::kDevice},
    {"cuda", Kind::kDevice},
    {"cuda-sim", Kind::kDevice},
    {"gpu", Kind::kGpu},
    {"nvidia", Kind::kVendor},
    {"intel", Kind::kVendor},
    {"amd", Kind::kVendor},
    {"x86_64", Kind::kMachine, "x86_64", "amd64"},
    {"aarch64", Kind::kMachine, "aarch64", "arm64"},
    {"ppc64le", Kind::kMachine, "ppc64le"},
    {"riscv64", Kind::kMachine, "riscv64"},
    {"s390x", Kind::kMachine, "s390x"},
    {"sse4_2", Kind::kExtension, "x86_64"},
    {"avx", Kind::kExtension, "x86_64"},
    {"f16c", Kind::kExtension, "x86_64"},
    {"fma", Kind::kExtension, "x86_64"},
    {"avx2", Kind::kExtension, "x86_64"},
    {"avx512f", Kind::kExtension, "x86_64", "avx512"},
    {"avx512_bf16", Kind::kExtension, "x86_64"},
    {"avx512_fp16", Kind::kExtension, "x86_64"},
    {"amx", Kind::kExtension, "x86_64"},
    {"neon", Kind::kExtension, "aarch64", "asimd"},
    {"sve", Kind::kExtension, "aarch64"},
    {"sve2", Kind::kExtension, "aarch64"},
});

// The form in which tags are compared: lower case, without punctuation.
std::string Squeeze(std::string_view word) {
  std::string squeezed = Lower(word);
  std::erase_if(squeezed, [](char c) { return c == '_' || c == '-' || c == '.'; });
  return squeezed;
}

bool AllDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kDigits) == std::string_view::npos;
}

// Accepts words such as h100, a10g, l40s, gh200, rtx4090 and rtxa6000.
bool IsGpuModel(std::string_view word) {
  const size_t digit = word.find_first_of(kDigits);
  if (digit == std::string_view::npos) return false;
  constexpr auto kSeries = std::to_array<std::string_view>(
      {"a", "b", "h", "l", "p", "t", "v", "gb", "gh", "gtx", "rtx", "rtxa", "rtxpro"});
  std::string_view number = word.substr(digit);
  if (number.ends_with('g') || number.ends_with('s')) number.remove_suffix(1);
  return std::ranges::count(kSeries, word.substr(0, digit)) > 0 && AllDigits(number);
}

// The tags that up to three words in a row of a GPU's name make: "RTX A6000" has two.
std::vector<std::string> ModelTags(const proto::Environment& environment) {
  std::string model = KindOf(environment.device()).is_gpu ? environment.model() : "";
  std::ranges::replace(model, '-', ' ');
  const std::vector<std::string> words = Split(model, ' ');
  std::vector<std::string> tags;
  for (size_t first = 0; first < words.size(); ++first) {
    std::string joined;
    for (size_t i = first; i < std::min(first + 3, words.size()); ++i) {
      joined += Squeeze(words[i]);
      if (IsGpuModel(joined)) tags.push_back(joined);
    }
  }
  return tags;
}

// Reads "9.1.0" as far as it is numbers and points, and returns what is left.
std::string_view ReadParts(std::string_view text, std::vector<int>& parts) {
  while (text.find_first_of(kDigits) == 0) {
    int part = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), part);
    if (error != std::errc()) break;
    parts.push_back(part);
    text.remove_prefix(end - text.data());
    if (text.size() < 2 || text[0] != '.') break;
    text.remove_prefix(1);
  }
  return text;
}

}  // namespace

HardwareTag ParseHardwareTag(std::string_view word) {
  const std::string squeezed = Squeeze(word);
  std::vector<std::string> names = {"sm_80", "sm_90", "a100", "h100"};
  for (const KnownTag& known : kKnownTags) {
    if (!squeezed.empty() && (squeezed == Squeeze(known.name) || squeezed == known.other_name)) {
      return {known.name, known.kind, known.machine};
    }
    names.emplace_back(known.name);
  }
  if (squeezed.starts_with("sm")) {
    // nvcc's sm_90a is code for one sm_90 GPU alone.
    const std::string number = squeezed.substr(2, squeezed.find_last_not_of('a') - 1);
    if (AllDigits(number) && number.size() >= 2) return {"sm_" + number, Kind::kSm, ""};
  }
  if (IsGpuModel(squeezed)) return {squeezed, Kind::kGpuModel, ""};
  const std::string nearest = DidYouMean(word, names);
  throw InputError(fmt::format(
      "unknown hardware tag `{}`{}", Printable(word),
      nearest.empty() ? "; expected one such as nvidia, h100, sm_90, avx2 or cuda>=12.4, or "
                        "model=GLOB for any model's name"
                      : nearest));
}

bool HasTag(const proto::Environment& environment, const HardwareTag& tag) {
  const std::string name = Squeeze(tag.name);
  // A simulator may carry the tag of what it simulates, but a device is named by itself alone.
  if (tag.kind == Kind::kDevice) return Squeeze(environment.device()) == name;
  if (tag.kind == Kind::kGpu && KindOf(environment.device()).is_gpu) return true;
  if (tag.kind == Kind::kGpuModel && std::ranges::count(ModelTags(environment), name) > 0) {
    return true;
  }
  return std::ranges::any_of(environment.tags(),
                             [&](const std::string& held) { return Squeeze(held) == name; });
}

bool Exclusive(const HardwareTag& a, const HardwareTag& b) {
  if (!a.machine.empty() && !b.machine.empty()) return a.machine != b.machine;
  // An "RTX A6000" is both a6000 and rtxa6000.
  return a.kind == b.kind && !a.name.ends_with(b.name) && !b.name.ends_with(a.name);
}

std::vector<HardwareTag> ExtensionsOf(std::string_view machine) {
  std::vector<HardwareTag> extensions;
  for (const KnownTag& known : kKnownTags) {
    if (known.kind != Kind::kExtension || known.machine != machine) continue;
    extensions.push_back({known.name, known.kind, known.machine});
  }
  return extensions;
}

bool HasArchitectureTag(const proto::Environment& environment) {
  return KindOf(environment.device()).is_gpu && environment.architecture().starts_with("sm_");
}

std::string GpuModelTag(const proto::Environment& environment) {
  const std::vector<std::string> tags = ModelTags(environment);
  return tags.empty() ? "" : tags.front();
}

std::vector<int> ParseHardwareVersion(std::string_view key, std::string_view version) {
  const std::vector<std::string> keys = {"sm", "cuda", "cudnn", "cublas", "driver"};
  if (std::ranges::find(keys, key) == keys.end()) {
    throw InputError(
        fmt::format("expected sm, cuda, cudnn, cublas or driver before a comparison, found `{}`{}",
                    Printable(key), DidYouMean(key, keys)));
  }
  std::vector<int> parts;
  const bool whole = ReadParts(version, parts).empty() && !parts.empty();
  if (whole && key == "sm" && parts.size() == 2 && parts[0] < 100 && parts[1] < 10) {
    parts = {parts[0] * 10 + parts[1]};
  }
  // Libraries also spell 12.4 as 12040, which would compare as a far later version.
  if (!whole || (key == "sm" ? parts.size() != 1 || parts[0] < 30 : parts[0] >= 1000)) {
    throw InputError(fmt::format("expected a version such as {} for {}, found `{}`",
                                 key == "sm" ? "80 or 8.0" : "12 or 12.4", key,
                                 Printable(version)));
  }
  return parts;
}

std::vector<int> HardwareVersion(const proto::Environment& environment, const std::string& key) {
  std::vector<int> parts;
  const auto found = environment.versions().find(key);
  if (found != environment.versions().end()) ReadParts(found->second, parts);
  return parts;
}

}  // namespace assay
