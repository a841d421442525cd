#include "runner/base/space/mode.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"

namespace assay {
namespace {

std::string_view FirstName(std::string_view words) {
  return words.substr(0, words.find_first_of("=-"));
}

// The list of options in which a text starts with the same name as `words`, or -1.
int ChoiceOf(const proto::Space& space, const std::string& words) {
  for (int i = 1; !words.empty() && i + 1 < space.choices_size(); ++i) {
    if (std::ranges::count(space.choices(i).levels(), FirstName(words), FirstName) > 0) return i;
  }
  return -1;
}

void AddOptions(const proto::Choice& options, proto::Space& space) {
  *space.add_choices() = options;
  space.mutable_choices()->SwapElements(space.choices_size() - 2, space.choices_size() - 1);
}

}  // namespace

proto::Mode ParseMode(const std::string& text, const proto::Space& space) {
  const auto require = [&](bool holds) {
    if (holds) return;
    throw InputError(fmt::format(
        "expected a mode such as `R=3,S=3|5,strides=2x2` of added sizes and options, found `{}`",
        text));
  };
  proto::Mode mode;
  for (int i = 0; i < space.sizes_size(); ++i) mode.add_sizes();
  for (const std::string& part : Split(text, ',')) {
    const std::vector<std::string> sides = Split(part, '=');
    const int size = sides.size() == 2 ? IndexOf(space.sizes(), Trim(sides[0])) : -1;
    if (size < 0) {
      auto& levels = *mode.add_options()->mutable_levels();
      for (const std::string& level : Split(part, '|')) levels.Add(std::string(Trim(level)));
      require(!levels.empty() && ChoiceOf(space, levels[0]) >= 0);
      continue;
    }
    std::set<int64_t> values;
    for (const std::string& each : Split(sides[1], '|')) {
      const std::vector<int64_t> value = ParseDims(std::string(Trim(each)), "a size");
      require(value.size() == 1 && value[0] >= 1);
      values.insert(value[0]);
    }
    require(!values.empty());
    mode.mutable_sizes(size)->mutable_dims()->Assign(values.begin(), values.end());
  }
  return mode;
}

std::optional<proto::Space> Within(proto::Space space, const proto::Mode& mode) {
  for (const proto::Choice& options : mode.options()) {
    const int choice = ChoiceOf(space, options.levels(0));
    // A kernel that takes none of a list's options may still take the mode's, if that is the
    // default.
    if (choice >= 0) {
      *space.mutable_choices(choice) = options;
    } else {
      AddOptions(options, space);
    }
  }
  for (int i = 0; i < space.sizes_size(); ++i) {
    if (mode.sizes(i).dims().empty()) continue;
    proto::Size& size = *space.mutable_sizes(i);
    std::set<int64_t> values;
    for (const int64_t value : mode.sizes(i).dims()) {
      if (Snap(size, value) == value) values.insert(value);
    }
    if (values.empty() || !size.same_as().empty()) return std::nullopt;
    Restrict(size, values);
    // Only some forms of the shape may have the size.
    proto::Choice shapes;
    for (const std::string& shape : space.choices(0).levels()) {
      if (Mentions(shape, size)) shapes.add_levels(shape);
    }
    if (!shapes.levels().empty()) *space.mutable_choices(0) = std::move(shapes);
  }
  return space;
}

void SetExtensionAside(const proto::Op& op, proto::Space& space) {
  for (const std::string& name : op.extension()) {
    const int choice = ChoiceOf(space, name);
    if (choice < 0) continue;
    *space.add_extension() = space.choices(choice);
    space.mutable_choices()->DeleteSubrange(choice, 1);
  }
}

proto::Space Extended(proto::Space space) {
  for (const proto::Choice& options : space.extension()) AddOptions(options, space);
  space.clear_extension();
  return space;
}

void Restrict(proto::Size& size, const std::set<int64_t>& values) {
  size.mutable_only()->Assign(values.begin(), values.end());
  size.set_least(*values.begin());
  size.set_most(*values.rbegin());
}

}  // namespace assay
