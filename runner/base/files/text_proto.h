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

inline constexpr int kMaxTextNesting = 16;

// Where a top-level field stands in its file.
struct Place {
  // "file:line"
  std::string Name() const;
  // Throws InputError, with this place before the message.
  [[noreturn]] void Refuse(std::string_view why) const;

  std::string file;
  int line = 1;
  size_t begin = 0;  // Its bytes in the decoded text.
  size_t end = 0;
};

// By field name, one for each value. In a list of plain values, all have the field's first.
using Places = std::map<std::string, std::vector<Place>, std::less<>>;

// Parses decoded text into a message that has an `optional uint32 version`, which must be absent or
// from 1 to `version`. `name` is for messages. Throws InputError.
Places ParseTextProto(const std::string& text, const std::string& name, unsigned version,
                      google::protobuf::Message& message);

// A string literal that reads back as `text`.
std::string QuoteTextProto(std::string_view text);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_TEXT_PROTO_H_
