#include "runner/base/files/text_proto.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

namespace pb = google::protobuf;
using Tokenizer = pb::io::Tokenizer;

struct FirstError : pb::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int at_line, int /*column*/, absl::string_view text) override {
#else
  void AddError(int at_line, int /*column*/, const std::string& text) override {
#endif
    if (!message.empty()) return;
    line = std::max(at_line, 0) + 1;
    message = text;
  }

  int line = 1;
  std::string message;
};

// Turns the tokenizer's lines and columns into offsets. Positions must not go backwards.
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

// What the tokens alone say, which works on a file that does not parse.
struct Outline {
  Places places;
  std::set<std::string> lists;  // The fields written with square brackets.
  std::optional<uint64_t> version;
  std::optional<Place> unclosed;
  std::optional<Place> too_deep;
};

Outline ReadOutline(const std::string& text, const std::string& name) {
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError ignored;
  Tokenizer tokens(&stream, &ignored);
  tokens.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  tokens.set_allow_f_after_float(true);
  tokens.set_require_space_after_number(false);
  tokens.set_allow_multiline_strings(false);

  Outline outline;
  Offsets offsets(text);
  Place* open = nullptr;
  std::string field;
  int depth = 0;
  bool wants_value = false;
  while (tokens.Next()) {
    const Tokenizer::Token& token = tokens.current();
    const char symbol = token.type == Tokenizer::TYPE_SYMBOL ? token.text[0] : '\0';
    if (depth == 0 && !wants_value && token.type == Tokenizer::TYPE_IDENTIFIER) {
      field = token.text;
      open = &outline.places[field].emplace_back(
          Place{name, token.line + 1, offsets.At(token.line, token.column)});
    }
    if (depth == 0 && field == "version" && token.type == Tokenizer::TYPE_INTEGER) {
      uint64_t version = 0;
      if (Tokenizer::ParseInteger(token.text, UINT64_MAX, &version)) outline.version = version;
    }
    if (depth == 0 && symbol == '[') outline.lists.insert(field);
    if (symbol == '{' || symbol == '<' || symbol == '[') ++depth;
    if (symbol == '}' || symbol == '>' || symbol == ']') --depth;
    if (depth > kMaxTextNesting && !outline.too_deep) outline.too_deep = {name, token.line + 1};
    wants_value = symbol == ':' || symbol == '-';
    if (open != nullptr && depth == 0) open->end = offsets.At(token.line, token.end_column);
  }
  if (depth > 0 && open != nullptr) outline.unclosed = *open;
  return outline;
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
      message.starts_with("Unexpected end of string")) {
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
  Outline outline = ReadOutline(text, name);
  if (outline.version > version) {
    outline.places["version"].back().Refuse(fmt::format(
        "this file has format version {}, which is newer than the {} that this assay reads; "
        "upgrade assay",
        *outline.version, version));
  }
  if (outline.version == 0U) outline.places["version"].back().Refuse("versions start at 1");
  if (outline.too_deep) {
    outline.too_deep->Refuse(fmt::format(
        "expected brackets nested at most {} deep, found more; close those that are open",
        kMaxTextNesting));
  }

  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxTextNesting);
  const pb::Descriptor& type = *message.GetDescriptor();
  if (!parser.ParseFromString(text, &message) || !error.message.empty()) {
    // A missing brace shows only at the next record or at the end of the file.
    const bool at_next = type.FindFieldByName(Quoted(error.message, 1)) != nullptr;
    if (outline.unclosed && (at_next || error.message.ends_with("got: "))) {
      outline.unclosed->Refuse("this record has no closing bracket");
    }
    Place{name, error.line}.Refuse(Explain(error.message, type));
  }
  for (auto& [field_name, places] : outline.places) {
    const pb::FieldDescriptor* field = type.FindFieldByName(field_name);
    if (field == nullptr || !field->is_repeated()) continue;
    const size_t values = message.GetReflection()->FieldSize(message, field);
    if (field->message_type() == nullptr) {
      if (values != places.size()) places.assign(values, Place(places.front()));
    } else if (outline.lists.contains(field_name)) {
      places.front().Refuse(
          fmt::format("expected one `{}` a line, found a list of them", field_name));
    }
  }
  return std::move(outline.places);
}

std::string QuoteTextProto(std::string_view text) {
  // Where Printable changes the text, bytes that are not ASCII may not be UTF-8.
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
