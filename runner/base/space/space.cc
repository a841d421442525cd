#include "runner/base/space/space.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/problem.h"
#include "runner/base/text.h"

namespace assay {
namespace {

// An element costs about as much as this many operations.
constexpr double kFlopsPerElement = 32;

int64_t ValueOf(const proto::Space& space, const Point& point, int index) {
  const proto::Size& size = space.sizes(index);
  if (!size.same_as().empty()) return ValueOf(space, point, IndexOf(space.sizes(), size.same_as()));
  if (size.times().empty()) return point.sizes[index];
  return point.sizes[index] * ValueOf(space, point, IndexOf(space.sizes(), size.times()));
}

}  // namespace

Point PlainPoint(const proto::Space& space) {
  Point point = {{}, std::vector<int>(space.choices_size())};
  for (const proto::Size& size : space.sizes()) point.sizes.push_back(Snap(size, size.usual(0)));
  return point;
}

void TurnOptionsOn(const proto::Space& space, Point& point) {
  const auto& shapes = space.choices(0).levels();
  if (shapes.size() > 1 && shapes[1].ends_with(shapes[0])) point.levels[0] = 1;
  for (int i = 1; i + 1 < space.choices_size(); ++i) {
    const auto& levels = space.choices(i).levels();
    point.levels[i] = levels[0].empty() && levels.size() > 1 ? 1 : 0;
  }
}

int64_t Snap(const proto::Size& size, int64_t value) {
  if (!size.only().empty()) {
    return *std::ranges::min_element(size.only(), {},
                                     [&](int64_t each) { return std::abs(each - value); });
  }
  const int64_t step = size.step();
  return std::clamp((value + step - 1) / step * step, size.least(), size.longest() / step * step);
}

bool Mentions(const std::string& text, const proto::Size& size) {
  const std::string& name = size.name();
  for (size_t open = 0; (open = text.find('{', open)) != std::string::npos;) {
    ++open;
    if (text.compare(open, name.size(), name) == 0 && text[open + name.size()] == '}') return true;
  }
  return false;
}

bool Uses(const proto::Space& space, const Point& point, int size) {
  if (!space.sizes(size).same_as().empty()) return false;
  for (int i = 0; i < space.choices_size(); ++i) {
    if (Mentions(space.choices(i).levels(point.levels[i]), space.sizes(size))) return true;
  }
  return false;
}

std::string PointText(const proto::Space& space, const Point& point) {
  std::string text;
  for (int i = 0; i < space.choices_size(); ++i) {
    const std::string_view level = space.choices(i).levels(point.levels[i]);
    if (i > 0 && !level.empty()) text += '-';
    size_t done = 0;
    for (size_t open = 0; (open = level.find('{', done)) != std::string::npos;) {
      const size_t close = level.find('}', open);
      const int size = IndexOf(space.sizes(), level.substr(open + 1, close - open - 1));
      text.append(level.substr(done, open - done)) += std::to_string(ValueOf(space, point, size));
      done = close + 1;
    }
    text += level.substr(done);
  }
  return text;
}

std::vector<std::string> SizeNames(const proto::Space& space, int rank) {
  const auto names_in = [](const std::string& shape) {
    return Split(ReplaceAll(shape.substr(1, shape.size() - 2), "}x{", "}"), '}');
  };
  std::vector<std::string> names = names_in(space.choices(0).levels(0));
  for (const std::string& shape : space.choices(0).levels()) {
    if (std::ssize(names_in(shape)) == rank) return names_in(shape);
  }
  // Further dimensions lead, as a batch does.
  while (std::ssize(names) > rank) names.erase(names.begin());
  while (std::ssize(names) < rank)
    names.insert(names.begin(), fmt::format("dimension {}", rank - std::ssize(names)));
  return names;
}

double CostOf(const proto::Case& instance) {
  double cost = instance.flops() / kFlopsPerElement;
  for (const proto::Tensor& tensor : instance.operands())
    cost += static_cast<double>(Elements(tensor));
  return cost;
}

}  // namespace assay
