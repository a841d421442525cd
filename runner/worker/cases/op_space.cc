#include "runner/worker/cases/op_space.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/problem.h"
#include "runner/base/space/mode.h"
#include "runner/base/text.h"
#include "runner/worker/accuracy/recipes.h"
#include "runner/worker/cases/op_cases.h"

namespace assay {
namespace {

constexpr int64_t kDefaultMost = 1024;
constexpr int64_t kNoLongest = int64_t{1} << 24;
constexpr size_t kMostLevels = 64;
constexpr int kMostFeatures = 32;

// A space while its parts arrive.
struct Parts {
  proto::Space space;
  std::vector<std::string> shapes;
  std::vector<std::vector<std::string>> options;
  std::vector<std::string> recipes = {""};
  std::vector<std::string> modes = {};
};

void AddSize(void* host, const AssaySize* given) {
  const AssaySize from = CopySized(given);
  proto::Size& size = *static_cast<Parts*>(host)->space.add_sizes();
  size.set_name(FromAbi(from.name));
  size.mutable_usual()->Add(from.usual.dims, from.usual.dims + from.usual.rank);
  size.set_step(from.step != 0 ? from.step : 1);
  size.set_least(size.step() > 0 ? (std::max<int64_t>(from.least, 1) + size.step() - 1) /
                                       size.step() * size.step()
                                 : 1);
  size.set_longest(from.longest != 0 ? std::min(from.longest, kNoLongest) : kNoLongest);
  size.set_most(std::min(from.most != 0 ? from.most : kDefaultMost, size.longest()));
  size.set_times(FromAbi(from.times));
  size.set_like(FromAbi(from.like));
  size.set_long_recipe(FromAbi(from.long_recipe));
  size.set_cheap(from.cheap != 0);
  size.set_batch(from.batch != 0);
  size.set_prefix(FromAbi(from.prefix));
  size.set_prefix_when(FromAbi(from.prefix_when));
}

void AddChoice(void* host, int32_t kind, const char* const* texts, size_t count) {
  Parts& parts = *static_cast<Parts*>(host);
  std::vector<std::string>& levels = kind == kAssayShapes    ? parts.shapes
                                     : kind == kAssayModes   ? parts.modes
                                     : kind == kAssayRecipes ? parts.recipes
                                                             : parts.options.emplace_back();
  for (size_t i = 0; i < count; ++i) levels.push_back(FromAbi(texts[i]));
}

proto::Space Assemble(Parts parts) {
  for (std::string& shape : parts.shapes) shape = "{" + ReplaceAll(shape, "x", "}x{") + "}";
  parts.options.insert(parts.options.begin(), parts.shapes);
  parts.options.push_back(parts.recipes);
  for (const std::vector<std::string>& levels : parts.options)
    parts.space.add_choices()->mutable_levels()->Add(levels.begin(), levels.end());
  for (const std::string& mode : parts.modes)
    *parts.space.add_modes() = ParseMode(mode, parts.space);
  return std::move(parts.space);
}

void CheckSizes(const proto::Space& space) {
  for (int i = 0; i < space.sizes_size(); ++i) {
    const proto::Size& size = space.sizes(i);
    if (IndexOf(space.sizes(), size.name()) < i)
      throw InputError(fmt::format("the size `{}` is added twice", size.name()));
    if (size.most() < size.least()) {
      throw InputError(
          fmt::format("`{}` has no value from {} to {}", size.name(), size.least(), size.most()));
    }
    if (size.usual().empty() || std::ranges::min(size.usual()) < 1 || size.step() < 1) {
      throw InputError(fmt::format(
          "expected `{}` to have positive usual values, and a positive step", size.name()));
    }
    for (const std::string& other : {size.times(), size.like(), size.prefix()}) {
      const int index = IndexOf(space.sizes(), other);
      if (!other.empty() && (index < 0 || index >= i))
        throw InputError(
            fmt::format("`{}` names `{}`, which is no earlier size", size.name(), other));
    }
  }
}

// `words` are as in a case's name, after its shape.
void CheckWords(const Plugin::Op& op, const proto::Space& space, std::string words, bool recipe) {
  for (const proto::Size& size : space.sizes())
    words = ReplaceAll(words, "{" + size.name() + "}", "1");
  if (words.find_first_of("{}") != std::string::npos)
    throw InputError(fmt::format("`{}` names a size that was not added", words));
  if (words.empty()) return;
  const std::string found = ParseCase(op.description, "1-" + words).recipe();
  const bool known = op.abi.make_inputs != nullptr || std::ranges::count(RecipeNames(), found) > 0;
  if (recipe ? found.empty() || !known : !found.empty()) {
    throw InputError(fmt::format("expected {}, found `{}`{}",
                                 recipe ? "a recipe" : "attributes and operands", words,
                                 recipe ? DidYouMean(found, RecipeNames()) : ""));
  }
}

void CheckSpace(const Plugin::Op& op, const proto::Space& space) {
  if (space.sizes_size() + space.choices_size() > kMostFeatures)
    throw InputError(fmt::format("expected at most {} sizes and lists", kMostFeatures - 2));
  CheckSizes(space);
  for (const std::string& shape : space.choices(0).levels()) {
    for (const std::string& name : Split(shape, 'x')) {
      if (IndexOf(space.sizes(), name.substr(1, name.size() - 2)) < 0)
        throw InputError(fmt::format("the shape's size {} was not added", name));
    }
  }
  for (int i = 1; i < space.choices_size(); ++i) {
    const auto& levels = space.choices(i).levels();
    if (levels.empty() || std::ssize(levels) > static_cast<int64_t>(kMostLevels))
      throw InputError(fmt::format("expected 1 to {} texts in each list", kMostLevels));
    for (const std::string& level : levels)
      CheckWords(op, space, level, i + 1 == space.choices_size());
  }
  for (const proto::Size& size : space.sizes()) {
    CheckWords(op, space, size.long_recipe(), true);
    CheckWords(op, space, size.prefix_when(), false);
  }
  for (const proto::Mode& mode : space.modes()) {
    for (const proto::Choice& options : mode.options()) {
      for (const std::string& level : options.levels()) CheckWords(op, space, level, false);
    }
  }
}

proto::Space StatedSpace(const Plugin::Op& op) {
  Parts parts = {{}, {op.description.shape_format()}, {}};
  AssayOpCall call = {};
  call.host = &parts;
  call.add_size = &AddSize;
  call.add_choice = &AddChoice;
  try {
    CallOp(op, op.abi.case_space, call);
    proto::Space space = Assemble(std::move(parts));
    CheckSpace(op, space);
    SetExtensionAside(op.description, space);
    return space;
  } catch (const InputError& error) {
    throw InputError(fmt::format("op `{}`: its case space: {}", op.description.id(), error.what()));
  }
}

// The format is free text, so its parts may be empty or repeat.
std::vector<std::string> FormatNames(const proto::Op& op) {
  std::vector<std::string> names = Split(" " + op.shape_format(), 'x');
  std::set<std::string> seen;
  for (std::string& name : names) {
    name = Trim(name);
    if (name.empty() || name.find_first_of("{}") != std::string::npos || !seen.insert(name).second)
      name = fmt::format("size {}", &name - names.data() + 1);
  }
  return names;
}

void AssumeSizes(const proto::Op& op, Parts& parts) {
  const std::vector<std::string> names = FormatNames(op);
  parts.shapes = {fmt::format("{}", fmt::join(names, "x"))};
  for (size_t i = 0; i < names.size(); ++i) {
    const bool last = i + 1 == names.size();
    const auto usual = last ? std::array<int64_t, 3>{64, 8, 128}
                            : std::array<int64_t, 3>{names.size() == 3 ? 16 : 4, 2, 8};
    const AssaySize size = {.struct_size = sizeof size,
                            .name = names[i].c_str(),
                            .usual = {usual.data(), static_cast<int32_t>(usual.size())},
                            .least = 0,
                            .most = !last ? 512 : (names.size() <= 2 ? 16384 : 2048),
                            .longest = 0,
                            .step = 0,
                            .times = nullptr,
                            .like = nullptr,
                            .long_recipe = nullptr,
                            .cheap = 0,
                            .batch = i == 0 ? 1 : 0,
                            .prefix = nullptr,
                            .prefix_when = nullptr};
    AddSize(&parts, &size);
  }
}

// Values near the default, which are likely to be in the attribute's domain. A zero usually turns
// something off, and gets a small value. A negative integer may be a code, as an axis of -1 is, and
// stays.
std::vector<std::string> OtherValues(proto::Attribute attribute) {
  std::vector<std::string> levels = {""};
  const auto add = [&] { levels.push_back(AttributeText(attribute)); };
  if (attribute.has_flag()) {
    attribute.set_flag(!attribute.flag());
    add();
  } else if (attribute.has_real()) {
    const double usual = attribute.real();
    for (const double divisor : {2, 16}) {
      attribute.set_real(usual == 0 ? 0.25 / divisor : usual / divisor);
      if (std::isfinite(usual)) add();
    }
  } else if (attribute.has_integer() && attribute.integer() == 0) {
    attribute.set_integer(1);
    add();
  } else if (const int64_t usual = attribute.integer(); usual > 0 && usual <= kDefaultMost) {
    attribute.set_integer(2 * usual);
    add();
    attribute.set_integer(usual == 1 ? 3 : usual + 1);
    if (usual <= 4) add();
    attribute.set_integer(4 * usual);
    if (usual <= 8) add();
  } else if (!attribute.integers().dims().empty() &&
             std::ranges::min(attribute.integers().dims()) >= 0) {
    auto& values = *attribute.mutable_integers()->mutable_dims();
    ++values[values.size() - 1];
    add();
    for (int64_t& value : values) ++value;
    add();
  }
  return levels;
}

// Each attribute varies alone, and takes the values that the op's own cases give together.
void AssumeOptions(const proto::Op& op, const std::vector<proto::CaseSpec>& listed, Parts& parts) {
  for (const proto::Attribute& attribute : op.defaults()) {
    std::vector<std::string> levels = OtherValues(attribute);
    if (levels.size() > 1) parts.options.push_back(std::move(levels));
  }
  std::vector<std::string> together = {""};
  for (const proto::CaseSpec& spec : listed) {
    std::vector<std::string> words;
    for (const proto::Attribute& attribute : MergeAttributes(op, spec)) {
      if (!attribute.is_default() && !attribute.has_flag())
        words.push_back(AttributeText(attribute));
    }
    const std::string level = fmt::format("{}", fmt::join(words, "-"));
    const bool plain = level.find_first_of("{}") == std::string::npos;
    if (plain && std::ranges::count(together, level) == 0 && together.size() < kMostLevels)
      together.push_back(level);
  }
  if (together.size() > 1) parts.options.push_back(together);
  for (const proto::Operand& operand : op.operands()) {
    if (operand.optional()) parts.options.push_back({"", operand.name()});
  }
}

bool IsShared(const proto::CaseSpec& spec) { return (spec.flags() & kAssayIfValid) != 0; }

void AssumeRecipes(const proto::Op& op, const std::vector<proto::CaseSpec>& listed, Parts& parts) {
  std::set<std::string> shared;
  std::set<std::string> recipes;
  for (const proto::CaseSpec& spec : listed) {
    if (IsShared(spec)) shared.insert(spec.recipe());
    if (spec.recipe().empty()) continue;
    recipes.insert(spec.recipe_operand() + (spec.recipe_operand().empty() ? "" : "=") +
                   spec.recipe());
  }
  // An op that has these has all the shared recipes, and so has not chosen among them.
  if (std::ranges::includes(shared,
                            std::set<std::string>{"integers", "outliers", "positive", "tiny"})) {
    bool first = true;
    for (const proto::Operand& operand : op.operands()) {
      if (operand.output() || (!operand.dtype().empty() && !GetDType(operand.dtype()).floating()))
        continue;
      if (operand.fill() == kAssayFillPositive) recipes.insert(operand.name() + "=near_zero");
      if (operand.fill() != kAssayFillSigned) continue;
      if (std::exchange(first, false)) {
        recipes.insert({"shifted", "large", "negative", "rising", "falling", "constant", "dominant",
                        "sparse", "near_zero", "nan"});
      } else {
        recipes.insert({operand.name() + "=tiny", operand.name() + "=outliers"});
      }
    }
  }
  parts.recipes.insert(parts.recipes.end(), recipes.begin(), recipes.end());
}

}  // namespace

proto::Space SpaceOf(const Plugin::Op& op) {
  if (op.abi.case_space != nullptr) return StatedSpace(op);
  const std::vector<proto::CaseSpec> listed = StandardSpecs(op);
  Parts parts;
  parts.space.set_assumed(true);
  AssumeSizes(op.description, parts);
  AssumeOptions(op.description, listed, parts);
  AssumeRecipes(op.description, listed, parts);
  return Assemble(std::move(parts));
}

bool WelcomesGeneratedCases(const Plugin::Op& op) {
  // A few of an op's own cases may be marked as the shared ones are.
  constexpr int kFewestShared = 12;
  return op.abi.case_space != nullptr ||
         std::ranges::count_if(StandardSpecs(op), IsShared) >= kFewestShared;
}

std::vector<std::string> StatedRecipes(const Plugin::Op& op) {
  std::vector<std::string> names;
  if (op.abi.case_space == nullptr) return names;
  const proto::Space space = StatedSpace(op);
  for (const std::string& level : space.choices().rbegin()->levels())
    names.push_back(level.substr(level.find('=') + 1));
  for (const proto::Size& size : space.sizes()) names.push_back(size.long_recipe());
  return names;
}

std::vector<std::string> AxisNames(const Plugin::Op& op, const proto::Case& instance, int index) {
  const std::span<const int64_t> dims = DimsOf(instance.operands(index));
  const auto& operands = op.description.operands();
  const auto output = static_cast<size_t>(std::count_if(operands.begin(), operands.begin() + index,
                                                        std::mem_fn(&proto::Operand::output)));
  std::vector<std::string> names;
  if (op.abi.output_axes != nullptr) {
    const std::vector<AssayAttribute> attributes = ToAbi(instance.attributes());
    AssayOpCall call = {};
    call.attributes = {attributes.data(), attributes.size()};
    const std::vector<std::string> lists = Split(CallOp(op, op.abi.output_axes, call), ';');
    for (const std::string& name : Split(output < lists.size() ? lists[output] : "", ','))
      names.emplace_back(Trim(name));
  } else if ((instance.name() + "-").starts_with(DimsText(dims) + "-")) {
    names = FormatNames(op.description);
  }
  if (names == std::vector<std::string>{"ROWS", "WIDTH"}) names = {"row", "column"};
  if (names.size() == 2 && dims.size() == 3) names.insert(names.begin(), "batch");
  if (names.size() == 2 && dims.size() == 4) names.insert(names.begin(), {"batch", "head"});
  if (names.size() != dims.size()) names.clear();
  return names;
}

}  // namespace assay
