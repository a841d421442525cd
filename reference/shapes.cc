#include "reference/shapes.h"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace assay::reference {
namespace {

std::string Number(double value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

}  // namespace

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
