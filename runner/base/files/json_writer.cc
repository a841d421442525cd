#include "runner/base/files/json_writer.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <stdexcept>

namespace assay {
namespace {

namespace pb = google::protobuf;

class JsonWriter {
 public:
  JsonWriter(const pb::Descriptor& line, const Sink& sink) : line_(line), sink_(sink) {}

  void Object(const pb::Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    const pb::Reflection& fields = *message.GetReflection();
    if (&type == &line_) {
      if (text_.size() > kPieceBytes) Flush();
      Put('\n');
    }
    Put('{');
    const size_t empty = written();
    for (const bool optional : {false, true}) {
      for (int i = 0; i < type.field_count(); ++i) {
        const pb::FieldDescriptor& field = *type.field(i);
        if ((field.containing_oneof() != nullptr) != optional) continue;
        if (field.has_presence() && !fields.HasField(message, &field)) continue;
        Put(written() == empty ? "\"" : ",\"");
        Put(field.name());
        Put("\":");
        Field(fields, message, field);
      }
    }
    Put('}');
  }

  void Flush() {
    sink_({text_.data(), text_.size()});
    flushed_ += text_.size();
    text_.clear();
  }

 private:
  static constexpr size_t kPieceBytes = size_t{256} << 10U;
  static constexpr int kSingle = -1;  // The index of a field that is not repeated.

  size_t written() const { return flushed_ + text_.size(); }
  void Put(char c) { text_.push_back(c); }
  void Put(std::string_view text) { text_.append(text.data(), text.data() + text.size()); }
  void Integer(int64_t value) { Put(fmt::format_int(value).c_str()); }

  void Field(const pb::Reflection& fields, const pb::Message& message,
             const pb::FieldDescriptor& field) {
    if (!field.is_repeated()) return Value(fields, message, field, kSingle);
    if (field.is_map()) return Map(fields, message, field);
    Put('[');
    for (int i = 0, size = fields.FieldSize(message, &field); i < size; ++i) {
      if (i > 0) Put(',');
      Value(fields, message, field, i);
    }
    Put(']');
  }

  void Map(const pb::Reflection& fields, const pb::Message& message,
           const pb::FieldDescriptor& field) {
    std::map<std::string, const pb::Message*> entries;
    for (int i = 0, size = fields.FieldSize(message, &field); i < size; ++i) {
      const pb::Message& entry = fields.GetRepeatedMessage(message, &field, i);
      entries[entry.GetReflection()->GetString(entry, field.message_type()->map_key())] = &entry;
    }
    Put('{');
    for (const auto& [key, entry] : entries) {
      if (entry != entries.begin()->second) Put(',');
      String(key);
      Put(':');
      Value(*entry->GetReflection(), *entry, *field.message_type()->map_value(), kSingle);
    }
    Put('}');
  }

  void Value(const pb::Reflection& fields, const pb::Message& message,
             const pb::FieldDescriptor& field, int index) {
    const auto get = [&](auto single, auto repeated) {
      return index == kSingle ? (fields.*single)(message, &field)
                              : (fields.*repeated)(message, &field, index);
    };
    using From = pb::Reflection;
    switch (field.type()) {
      case pb::FieldDescriptor::TYPE_DOUBLE:
        return Double(get(&From::GetDouble, &From::GetRepeatedDouble));
      case pb::FieldDescriptor::TYPE_INT32:
        return Integer(get(&From::GetInt32, &From::GetRepeatedInt32));
      case pb::FieldDescriptor::TYPE_UINT32:
        return Integer(get(&From::GetUInt32, &From::GetRepeatedUInt32));
      case pb::FieldDescriptor::TYPE_BOOL:
        return Put(get(&From::GetBool, &From::GetRepeatedBool) ? "true" : "false");
      case pb::FieldDescriptor::TYPE_ENUM:
        return Enum(*field.enum_type(), get(&From::GetEnumValue, &From::GetRepeatedEnumValue));
      case pb::FieldDescriptor::TYPE_STRING:
        return String(index == kSingle
                          ? fields.GetStringReference(message, &field, &scratch_)
                          : fields.GetRepeatedStringReference(message, &field, index, &scratch_));
      case pb::FieldDescriptor::TYPE_MESSAGE:
        return Object(index == kSingle ? fields.GetMessage(message, &field)
                                       : fields.GetRepeatedMessage(message, &field, index));
      default:
        throw std::logic_error("cannot write " + std::string(field.full_name()) + " as JSON");
    }
  }

  void Enum(const pb::EnumDescriptor& type, int number) {
    const pb::EnumValueDescriptor* value = type.FindValueByNumber(number);
    if (value == nullptr) return Integer(number);
    Put('"');
    Put(value->name());
    Put('"');
  }

  // With 15 digits, or 17 where those would not read back.
  void Double(double value) {
    if (std::isnan(value)) return Put("\"NaN\"");
    if (std::isinf(value)) return Put(value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
    if (value < 1e15 && value == std::floor(value) && !std::signbit(value))
      return Integer(static_cast<int64_t>(value));
    std::array<char, 32> digits;
    const auto print = [&](int precision) {
      return std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general,
                           precision)
          .ptr;
    };
    char* end = print(15);
    double read = 0;
    std::from_chars(digits.data(), end, read);
    Put({digits.data(), read == value ? end : print(17)});
  }

  // Few strings need escapes, and Protobuf gives those theirs.
  void String(const std::string& text) {
    const auto plain = [](char c) {
      return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<' && c != '>';
    };
    if (std::ranges::all_of(text, plain)) {
      Put('"');
      Put(text);
      return Put('"');
    }
    pb::StringValue value;
    value.set_value(text);
    std::string json;
    const auto status = pb::util::MessageToJsonString(value, &json);
    if (!status.ok()) throw std::runtime_error("cannot write text as JSON: " + status.ToString());
    Put(json);
  }

  const pb::Descriptor& line_;
  const Sink& sink_;
  fmt::memory_buffer text_;
  size_t flushed_ = 0;
  std::string scratch_;
};

}  // namespace

void WriteJson(const pb::Message& message, const pb::Descriptor& line, const Sink& sink) {
  JsonWriter writer(line, sink);
  writer.Object(message);
  writer.Flush();
}

}  // namespace assay
