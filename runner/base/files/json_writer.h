// Protobuf's JSON, written straight from a message. Protobuf's own converter takes several times as
// long, holds the whole text many times over, and orders fields differently in each version.
#ifndef ASSAY_RUNNER_BASE_FILES_JSON_WRITER_H_
#define ASSAY_RUNNER_BASE_FILES_JSON_WRITER_H_

#include <google/protobuf/message.h>

#include "runner/base/files/atomic_file.h"

namespace assay {

// Fields have the names and the order of their .proto file, with the optional ones last. Only an
// unset message or optional field is left out. Maps are sorted. Each message of type `line` starts
// a line. It knows the kinds of field that result.proto has.
void WriteJson(const google::protobuf::Message& message, const google::protobuf::Descriptor& line,
               const Sink& sink);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_JSON_WRITER_H_
