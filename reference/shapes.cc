#include "reference/shapes.h"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace assay::reference {

std::string Number(double value) {
  std::ostringstream text;
  text.precision(std::abs(value) < 0x1p53 && value == std::floor(value) ? 16 : 7);
  text << value;
  return text.str();
}

std::string Text(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ",") + std::to_string(size);
  return "[" + text + "]";
}

double Count(const Shape& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  return count;
}

void RequireRank(const std::string& name, const Shape& shape, int rank, const std::string& layout) {
  Require(std::ssize(shape) == rank,
          "expected " + name + " to be " + layout + ", found " + Text(shape));
}

void RequireMinRank(const std::string& name, const Shape& shape, int rank,
                    const std::string& layout) {
  RequireRank(name, shape, std::max(rank, static_cast<int>(shape.size())), layout);
}

void RequireShape(const std::string& name, const Shape& shape, const Shape& expected) {
  Require(shape == expected,
          "expected " + name + " to be " + Text(expected) + ", found " + Text(shape));
}

void RequireRows(const std::string& name, const Shape& shape) {
  Require(!shape.empty() && shape.back() > 0,
          "expected " + name + " to have a last axis of 1 or more, found " + Text(shape));
}

void RequireBroadcast(const std::string& name, const Shape& shape, const Shape& target) {
  Require(shape.size() <= target.size() &&
              std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                         [](int64_t from, int64_t to) { return from == 1 || from == to; }),
          "expected " + name + " to broadcast to " + Text(target) + ", found " + Text(shape));
}

void RequireFinite(const std::string& name, double value) {
  Require(std::isfinite(value), "expected a finite " + name + ", found " + Number(value));
}

void RequireEpsilon(double epsilon) {
  RequireFinite("epsilon", epsilon);
  Require(epsilon >= 0, "expected an epsilon of 0 or more, found " + Number(epsilon));
}

void RequireOptional(const std::string& name, const Shape& shape, const Shape& expected) {
  if (!shape.empty()) RequireShape(name, shape, expected);
}

void RequireWithin(const std::string& name, double value, double least, double most) {
  if (std::isfinite(value) && value >= least && value <= most) return;
  Require(false, "expected " + name + (std::isinf(most) ? " to be " : " from ") + Number(least) +
                     (std::isinf(most) ? " or more" : " to " + Number(most)) + ", found " +
                     Number(value));
}

void RequireOneOf(const std::string& name, const std::string& value,
                  std::initializer_list<std::string> choices) {
  if (std::ranges::count(choices, value) > 0) return;
  std::string list;
  for (const std::string& choice : choices) list += (list.empty() ? "" : ", ") + choice;
  Require(false, "expected " + name + " to be one of " + list + ", found `" + value + "`");
}

int64_t IndexAt(const char* name, const RefIn& indices, int64_t at, int64_t count) {
  const double index = indices[at];
  if (!(index >= 0 && index < static_cast<double>(count))) {
    Require(false, std::string("expected ") + name + " from 0 to " + std::to_string(count - 1) +
                       ", found " + Number(index) + " at " + std::to_string(at));
  }
  return static_cast<int64_t>(index);
}

void RequireOffsets(const std::string& name, const RefIn& offsets, int64_t end) {
  const double* last = offsets.data() + offsets.size() - 1;
  Require(offsets[0] == 0 && *last == static_cast<double>(end) &&
              std::is_sorted(offsets.data(), last + 1),
          "expected " + name + " to run from 0 to " + std::to_string(end) + " and never to fall");
}

Shape BroadcastStrides(const Shape& shape, size_t rank) {
  Shape strides(rank, 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    if (size != 1) strides[rank - back] = stride;
    stride *= size;
  }
  return strides;
}

}  // namespace assay::reference
