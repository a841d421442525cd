// Protobuf text (.txtpb), with errors that give file, line, cause and the nearest valid word.
#ifndef ASSAY_RUNNER_BASE_FILES_TEXT_PROTO_H_
#define ASSAY_RUNNER_BASE_FILES_TEXT_PROTO_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace assay {

// Where a top-level field stands in its file.
struct Place {
  // "file:line"
  std::string Name() const;
  // Throws InputError, with this place before the message.
  [[noreturn]] void Refuse(std::string_view why) const;

  std::string file;
  int line = 1;
  // The field's first byte in the decoded text, and the byte after its last.
  size_t begin = 0;
  size_t end = 0;
};

// The place of each value, by the name of its field. Where a field is written as a list, such as
// `plugins: ["a", "b"]`, all its values have the place at which the field first appears.
using Places = std::map<std::string, std::vector<Place>, std::less<>>;

// Parses decoded text into a message that has an `optional uint32 version`, which must be absent or
// from 1 to `version`. `name` is for messages. Throws InputError.
Places ParseTextProto(const std::string& text, const std::string& name, unsigned version,
                      google::protobuf::Message& message);

// The words, numbers, strings and symbols of `text`, as views into it. Only spaces and comments lie
// between them.
std::vector<std::string_view> TextProtoTokens(std::string_view text);

// A string literal that reads back as `text`.
std::string QuoteTextProto(std::string_view text);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_TEXT_PROTO_H_
