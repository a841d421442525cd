// A mode is a part of an op's space in which kernels take a path of their own, such as one query,
// or a depthwise 5×5 convolution of stride 2.
#ifndef ASSAY_RUNNER_BASE_SPACE_MODE_H_
#define ASSAY_RUNNER_BASE_SPACE_MODE_H_

#include <optional>
#include <set>
#include <string>

#include "runner/base/space/space.h"

namespace assay {

// Reads a text such as "R=5,S=5,strides=1x1|strides=2x2". Throws InputError if a part is neither
// one of the space's sizes nor of its options.
proto::Mode ParseMode(const std::string& text, const proto::Space& space);

// The part of `space` that lies in the mode. Nothing if there is none, as when the space was
// narrowed to what a kernel accepts.
std::optional<proto::Space> Within(proto::Space space, const proto::Mode& mode);

// Moves the lists of options that set the op's extension out of the choices, so that they take no
// cases away from the kernels that predate it.
void SetExtensionAside(const proto::Op& op, proto::Space& space);
// The space with those lists among its choices again, as the last ones before the recipes.
proto::Space Extended(proto::Space space);

// Lets the size take only `values`, of which there is at least one.
void Restrict(proto::Size& size, const std::set<int64_t>& values);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_SPACE_MODE_H_
