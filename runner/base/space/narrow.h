// Learns which part of a space is accepted, by a kernel or by an op's own checks. It finds one
// point that is, and then varies one size or choice at a time. So it sees steps, ranges, lists of
// values, missing options and two sizes that must be equal, but no other rule that joins two
// things.
#ifndef ASSAY_RUNNER_BASE_SPACE_NARROW_H_
#define ASSAY_RUNNER_BASE_SPACE_NARROW_H_

#include <functional>
#include <optional>

#include "runner/base/space/space.h"

namespace assay {

// Whether a point is accepted, or nothing if that cannot be found out.
using Acceptance = std::function<std::optional<bool>(const Point&)>;

// `more` points are tried after the likely ones. Returns nothing if none is accepted.
std::optional<proto::Space> Narrow(const proto::Space& space, const Acceptance& accepts,
                                   const std::vector<Point>& more = {});

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_SPACE_NARROW_H_
