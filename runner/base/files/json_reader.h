// Reads JSON as WriteJson spells it, several times as fast as Protobuf's parser.
#ifndef ASSAY_RUNNER_BASE_FILES_JSON_READER_H_
#define ASSAY_RUNNER_BASE_FILES_JSON_READER_H_

#include <google/protobuf/message.h>

#include <string_view>

namespace assay {

// Fills an empty message, and takes any order of fields and any spacing. Returns false for all
// else, such as an unknown or repeated field, a null or a number in quotes. `message` is then
// partly filled, and it is for Protobuf's parser to say whether the text is valid.
bool ReadPlainJson(std::string_view json, google::protobuf::Message& message);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_JSON_READER_H_
