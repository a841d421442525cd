// Checks and arithmetic on shapes. The checks throw as assay::Require does.
#ifndef ASSAY_REFERENCE_SHAPES_H_
#define ASSAY_REFERENCE_SHAPES_H_

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "assay/cases.h"
#include "assay/reference.h"
#include "assay/space.h"

namespace assay::reference {

std::string Number(double value);
// As in `[3,768]`.
std::string Text(const Shape& shape);
// A double, since the runner has yet to reject shapes that are too large.
double Count(const Shape& shape);

// `layout` names the axes for the message, as in "[N,C,H,W]".
void RequireRank(const std::string& name, const Shape& shape, int rank, const std::string& layout);
void RequireMinRank(const std::string& name, const Shape& shape, int rank,
                    const std::string& layout);
void RequireShape(const std::string& name, const Shape& shape, const Shape& expected);
// The last axis must exist and hold something.
void RequireRows(const std::string& name, const Shape& shape);
void RequireBroadcast(const std::string& name, const Shape& shape, const Shape& target);
void RequireFinite(const std::string& name, double value);
void RequireEpsilon(double epsilon);
// An optional input that is left out has an empty shape.
void RequireOptional(const std::string& name, const Shape& shape, const Shape& expected);
void RequireWithin(const std::string& name, double value, double least, double most = HUGE_VAL);
void RequireOneOf(const std::string& name, const std::string& value,
                  std::initializer_list<std::string> choices);

// These two check values, which may come from a user's file. A bad index would otherwise be blamed
// on the kernel.
int64_t IndexAt(const char* name, const RefIn& indices, int64_t at, int64_t count);
void RequireOffsets(const std::string& name, const RefIn& offsets, int64_t end);

inline int64_t CeilDiv(int64_t count, int64_t step) {
  return count / step + (count % step > 0 ? 1 : 0);
}
// The shape of an output that a case has no use for.
inline Shape Nothing() { return {0}; }

// Makes a case one of those that time a GPU. The other timed cases move a few megabytes, so there
// they mostly time the launch.
inline void TimeOnGpus(Case& layer) { layer.Timed().GpuOnly().Since(2); }

// For an op whose elements do not depend on each other, where little but their number matters.
inline void AddElementwiseSpace(Space& space) {
  space.AddSize("ROWS", {4, 1}).Most(16).Longest(1 << 17).Batch();
  space.AddSize("WIDTH", {128, 768}).Most(16384).Cheap();
  space.AddRecipes({"large", "tiny", "outliers", "negative", "nan"});
}

// For x[N,C,H,W]. `long_recipe` shows a term that a sum over a long plane has lost.
inline void AddImageSpace(Space& space, const char* long_recipe) {
  space.AddSize("N", {2, 1}).Most(8).Batch();
  space.AddSize("C", {16, 3, 64}).Most(256);
  space.AddSize("H", {8, 7, 14}).Most(32).WhenLong(*long_recipe != 0 ? "positive" : "");
  space.AddSize("W", {16, 7, 14}).Most(512).Like("H").WhenLong(long_recipe).Cheap();
}

// The strides with which a dense `shape` is read as a tensor of rank `rank`: zero where it repeats.
Shape BroadcastStrides(const Shape& shape, size_t rank);

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_SHAPES_H_
