#include "runner/base/files/text_proto.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/proto/project.pb.h"

namespace assay {
namespace {

namespace pb = google::protobuf;
using Tokenizer = pb::io::Tokenizer;

// No format is this deep. The limit bounds the stack while unknown fields are skipped.
constexpr int kMaxNesting = 16;

struct ParseError {
  int line = 1;
  std::string message;  // Empty if there was no error.
};

struct FirstError : pb::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int at_line, int /*column*/, absl::string_view text) override {
#else
  void AddError(int at_line, int /*column*/, const std::string& text) override {
#endif
    if (first.message.empty()) first = {std::max(at_line, 0) + 1, std::string(text)};
  }

  ParseError first;
};

// Turns Protobuf's lines and columns, which have a tab stop every eight, into offsets in the text.
// Each call must ask for a position at or after that of the last.
class Offsets {
 public:
  explicit Offsets(std::string_view text) : text_(text) {}

  size_t At(int line, int column) {
    while (offset_ < text_.size() && (line_ < line || column_ < column)) {
      const char c = text_[offset_++];
      column_ += c == '\t' ? 8 - column_ % 8 : 1;
      if (c == '\n') {
        ++line_;
        column_ = 0;
      }
    }
    return offset_;
  }

 private:
  std::string_view text_;
  size_t offset_ = 0;
  int line_ = 0;
  int column_ = 0;
};

ParseError Parse(const std::string& text, pb::TextFormat::Parser& parser, pb::Message& message) {
  FirstError errors;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.ParseFromString(text, &message) && errors.first.message.empty()) {
    return {1, "expected Protobuf text"};
  }
  return errors.first;
}

// One place for each time that the parser read a top-level field to its end.
Places FindPlaces(const std::string& text, const std::string& name, const pb::Descriptor& type,
                  const pb::TextFormat::ParseInfoTree& tree) {
  Places places;
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor* field = type.field(i);
    Offsets offsets(text);
    for (int index = 0; index == 0 || field->is_repeated(); ++index) {
// The newest versions of Protobuf deprecate this call for one that 3.21 does not have.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
      const auto [start, end] = tree.GetLocationRange(field, field->is_repeated() ? index : -1);
#pragma GCC diagnostic pop
      if (start.line < 0) break;
      places[std::string(field->name())].push_back({name, start.line + 1,
                                                    offsets.At(start.line, start.column),
                                                    offsets.At(end.line, end.column)});
    }
  }
  return places;
}

// Reads the version alone, since a newer file may have fields and values that are unknown here.
void CheckVersion(const std::string& text, const std::string& name, unsigned newest) {
  proto::VersionedFile file;
  pb::TextFormat::ParseInfoTree tree;
  pb::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.WriteLocationsTo(&tree);
  Parse(text, parser, file);
  const Places places = FindPlaces(text, name, *proto::VersionedFile::descriptor(), tree);
  if (places.empty()) return;
  const Place& place = places.at("version").front();
  if (file.version() == 0) place.Refuse("versions start at 1");
  if (file.version() <= newest) return;
  place.Refuse(fmt::format(
      "this file has format version {}, which is newer than the {} that this assay reads; "
      "upgrade assay",
      file.version(), newest));
}

// The parser notices a missing bracket only at the next record or at the end of the file. The
// mistake is in the record that follows the last one in `complete`.
void CheckClosed(std::string_view text, const std::string& name, const Places& complete) {
  size_t end = 0;
  for (const auto& [field, places] : complete) end = std::max(end, places.back().end);
  const std::vector<std::string_view> tokens = TextProtoTokens(text.substr(end));
  int depth = 0;
  for (const std::string_view token : tokens) {
    if (token == "{" || token == "<" || token == "[") ++depth;
    if (token == "}" || token == ">" || token == "]") --depth;
  }
  if (depth <= 0) return;
  const auto line = static_cast<int>(std::count(text.begin(), tokens[0].begin(), '\n')) + 1;
  Place{name, line}.Refuse("this record has no closing bracket");
}

// The text between the nth pair of quotes in one of Protobuf's messages.
std::string Quoted(const std::string& message, size_t n) {
  const std::vector<std::string> parts = Split(message, '"');
  return 2 * n + 1 < parts.size() ? parts[2 * n + 1] : "";
}

std::string Suggest(const std::string& word, const std::vector<std::string>& words) {
  const std::string nearest = DidYouMean(word, words);
  return nearest.empty() ? fmt::format("; expected one of {}", fmt::join(words, ", ")) : nearest;
}

// The values of every enum field with this name. No format here is recursive.
void ListEnumValues(const pb::Descriptor& type, const std::string& name,
                    std::vector<std::string>& words) {
  for (int i = 0; i < type.field_count() && words.empty(); ++i) {
    const pb::FieldDescriptor& field = *type.field(i);
    if (field.message_type() != nullptr) ListEnumValues(*field.message_type(), name, words);
    if (field.enum_type() == nullptr || field.name() != name) continue;
    for (int j = 1; j < field.enum_type()->value_count(); ++j) {
      words.emplace_back(field.enum_type()->value(j)->name());
    }
  }
}

// Rewords one of Protobuf's messages, so that it also says what to do.
std::string Explain(const std::string& message, const pb::Descriptor& root) {
  std::vector<std::string> words;
  if (message.find("has no field named") != std::string::npos) {
    const pb::Descriptor* type = root.file()->pool()->FindMessageTypeByName(Quoted(message, 0));
    for (int i = 0; type != nullptr && i < type->field_count(); ++i) {
      words.emplace_back(type->field(i)->name());
    }
    const std::string word = Quoted(message, 1);
    return fmt::format("unknown field `{}`{}", word, Suggest(word, words));
  }
  if (message.starts_with("Unknown enumeration value")) {
    ListEnumValues(root, Quoted(message, 1), words);
    const std::string word = Quoted(message, 0);
    return fmt::format("unknown {} `{}`{}", Quoted(message, 1), word, Suggest(word, words));
  }
  if (message.starts_with("Interpreting non ascii")) {
    return "found a character that is not ASCII outside a string, such as a curly quote or a "
           "no-break space; use straight quotes and plain spaces";
  }
  if (message.starts_with("Invalid control characters")) {
    return "found a control character, as in text copied from a terminal; remove it";
  }
  if (message.starts_with("Non-repeated field")) {
    return fmt::format("`{}` is given twice; keep one", Quoted(message, 0));
  }
  if (message.starts_with("String literals cannot cross") ||
      message.starts_with("Multiline strings") || message.starts_with("Unexpected end of string")) {
    return "a string has no closing quote on this line";
  }
  if (message.find("escape sequence") != std::string::npos) {
    return R"(a backslash in a string starts an escape; write / in paths, or \\ for a backslash)";
  }
  const size_t got = message.find(", got: ");
  if (got == std::string::npos) return Lower(message.substr(0, 1)) + message.substr(1);
  const std::string found = message.substr(got + 7, 80);
  std::string expected = Lower(message.substr(0, got));
  std::string advice;
  if (expected == "expected string") advice = "; put the value in double quotes";
  if (expected == "expected identifier") {
    expected = "expected a field's name";
    if (found == "/") advice = "; comments start with #";
    if (found.find_first_of("0123456789") == 0) {
      advice = "; write decimals with a point, and lists as [1, 2]";
    }
  } else if (found.starts_with('"') || found.starts_with('\'')) {
    advice = "; leave out the quotes";
  }
  if (expected == "expected double") expected = "expected a number";
  return fmt::format("{}, found `{}`{}", expected, found, advice);
}

}  // namespace

std::string Place::Name() const { return fmt::format("{}:{}", file, line); }

void Place::Refuse(std::string_view why) const {
  throw InputError(fmt::format("{}: {}", Name(), Printable(why)));
}

Places ParseTextProto(const std::string& text, const std::string& name, unsigned version,
                      pb::Message& message) {
  const pb::Descriptor& type = *message.GetDescriptor();
  const pb::Reflection& fields = *message.GetReflection();
  pb::TextFormat::ParseInfoTree tree;
  pb::TextFormat::Parser parser;
  parser.WriteLocationsTo(&tree);
  const ParseError error = Parse(text, parser, message);
  Places places = FindPlaces(text, name, type, tree);

  const unsigned found = fields.GetUInt32(message, type.FindFieldByName("version"));
  if (!error.message.empty() || (places.contains("version") && (found == 0 || found > version))) {
    CheckVersion(text, name, version);
  }
  if (!error.message.empty()) {
    const bool at_next_record = type.FindFieldByName(Quoted(error.message, 1)) != nullptr;
    if (at_next_record || error.message.ends_with("got: ")) CheckClosed(text, name, places);
    Place{name, error.line}.Refuse(Explain(error.message, type));
  }
  // A list in square brackets has one place for all its values.
  for (auto& [field_name, list] : places) {
    const pb::FieldDescriptor* field = type.FindFieldByName(field_name);
    if (!field->is_repeated()) continue;
    const size_t values = fields.FieldSize(message, field);
    if (field->message_type() == nullptr) {
      if (values != list.size()) list.assign(values, Place(list.front()));
      continue;
    }
    const auto bracketed = std::ranges::find_if(list, [&](const Place& place) {
      return text[text.find_last_not_of(";, \t\n", place.end - 1)] == ']';
    });
    if (bracketed != list.end()) {
      bracketed->Refuse(fmt::format("expected one `{}` a line, found a list of them", field_name));
    }
  }
  return places;
}

std::vector<std::string_view> TextProtoTokens(std::string_view text) {
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError ignored;
  Tokenizer tokenizer(&stream, &ignored);
  tokenizer.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  tokenizer.set_allow_f_after_float(true);
  Offsets offsets(text);
  std::vector<std::string_view> tokens;
  while (tokenizer.Next()) {
    const Tokenizer::Token& token = tokenizer.current();
    tokens.push_back(text.substr(offsets.At(token.line, token.column), token.text.size()));
  }
  return tokens;
}

std::string QuoteTextProto(std::string_view text) {
  // Bytes above ASCII stay readable only in printable text, which is known to be UTF-8.
  const bool plain = Printable(text) == text;
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (c == '"' || c == '\\') quoted += '\\';
    if (byte < 0x20 || (byte >= 0x7F && !plain)) {
      quoted += fmt::format("\\{:03o}", byte);
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

}  // namespace assay
