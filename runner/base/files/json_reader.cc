#include "runner/base/files/json_reader.h"

#include <bitset>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>
#include <vector>

namespace assay {
namespace {

namespace pb = google::protobuf;

// Each function returns false to give up.
class MessageFiller final : public nlohmann::json::json_sax_t {
 public:
  explicit MessageFiller(pb::Message& root) : root_(root) {}

  bool start_object(size_t /*size*/) override {
    if (open_.empty()) return Open(root_);
    Level& top = open_.back();
    if (top.field->is_map()) {
      // A map is the list of its entries, each of which is open from its key to its value.
      return !std::exchange(top.inside, true);
    }
    if (!Expects(Field::TYPE_MESSAGE)) return false;
    return Open(top.inside ? *top.fields->AddMessage(top.message, top.field)
                           : *top.fields->MutableMessage(top.message, top.field));
  }

  bool key(std::string& name) override {
    Level& top = open_.back();
    if (top.inside) return OpenEntry(name);
    const int next = top.field == nullptr ? 0 : top.field->index() + 1;
    const bool in_order = next < top.type->field_count() && top.type->field(next)->name() == name;
    top.field = in_order ? top.type->field(next) : top.type->FindFieldByName(name);
    if (top.field == nullptr || top.seen.test(top.field->index())) return false;
    top.seen.set(top.field->index());
    return true;
  }

  bool end_object() override {
    if (std::exchange(open_.back().inside, false)) {
      keys_.clear();
    } else {
      open_.pop_back();
    }
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (open_.empty()) return false;
    Level& top = open_.back();
    return top.field->is_repeated() && !top.field->is_map() && !std::exchange(top.inside, true);
  }

  bool end_array() override { return std::exchange(open_.back().inside, false); }

  bool string(std::string& text) override {
    if (Expects(Field::TYPE_STRING)) {
      // To set an empty string is to allocate it.
      if (text.empty() && !open_.back().inside && !open_.back().field->has_presence())
        return Stored();
      return Store<std::string>(&To::SetString, &To::AddString, text);
    }
    if (Expects(Field::TYPE_ENUM)) {
      const pb::EnumValueDescriptor* value = open_.back().field->enum_type()->FindValueByName(text);
      return value != nullptr && Store(&To::SetEnumValue, &To::AddEnumValue, value->number());
    }
    if (text == "NaN") return Double(NAN);
    return (text == "Infinity" && Double(HUGE_VAL)) || (text == "-Infinity" && Double(-HUGE_VAL));
  }

  bool boolean(bool value) override {
    return Expects(Field::TYPE_BOOL) && Store(&To::SetBool, &To::AddBool, value);
  }
  bool number_integer(int64_t value) override { return Integer(value); }
  bool number_unsigned(uint64_t value) override { return Integer(value); }
  bool number_float(double value, const std::string& /*text*/) override { return Double(value); }

  bool null() override { return false; }
  bool binary(binary_t& /*value*/) override { return false; }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  using Field = pb::FieldDescriptor;
  using To = pb::Reflection;
  template <class T>
  using Setter = void (To::*)(pb::Message*, const Field*, T) const;

  static constexpr size_t kMostLevels = 16;
  static constexpr int kMostFields = 64;

  struct Level {
    pb::Message* message;
    const pb::Descriptor* type;
    const pb::Reflection* fields;
    const Field* field = nullptr;  // That of the last key.
    bool inside = false;           // The list or map of `field` has begun and not ended.
    bool entry = false;
    std::bitset<kMostFields> seen = {};
  };

  bool Open(pb::Message& message) {
    open_.push_back({&message, message.GetDescriptor(), message.GetReflection()});
    return open_.size() <= kMostLevels && open_.back().type->field_count() <= kMostFields;
  }

  bool OpenEntry(const std::string& name) {
    const Level& map = open_.back();
    if (!keys_.insert(name).second || !Open(*map.fields->AddMessage(map.message, map.field)))
      return false;
    Level& entry = open_.back();
    entry.entry = true;
    entry.field = entry.type->map_value();
    if (entry.type->map_key()->type() != Field::TYPE_STRING) return false;
    entry.fields->SetString(entry.message, entry.type->map_key(), name);
    return entry.field->message_type() == nullptr;
  }

  bool Expects(Field::Type type) const {
    if (open_.empty()) return false;
    const Level& top = open_.back();
    return top.field->type() == type && top.field->is_repeated() == top.inside;
  }

  template <class T>
  bool Store(Setter<T> set, Setter<T> add, T value) {
    const Level& top = open_.back();
    (top.fields->*(top.inside ? add : set))(top.message, top.field, std::move(value));
    return Stored();
  }

  bool Stored() {
    if (open_.back().entry) open_.pop_back();
    return true;
  }

  bool Double(double value) {
    return Expects(Field::TYPE_DOUBLE) && Store(&To::SetDouble, &To::AddDouble, value);
  }

  template <class T>
  bool Integer(T value) {
    if (Expects(Field::TYPE_UINT32) && std::in_range<uint32_t>(value))
      return Store(&To::SetUInt32, &To::AddUInt32, static_cast<uint32_t>(value));
    if (Expects(Field::TYPE_INT32) && std::in_range<int32_t>(value))
      return Store(&To::SetInt32, &To::AddInt32, static_cast<int32_t>(value));
    const auto real = static_cast<double>(value);
    return std::abs(real) < 1e18 && static_cast<T>(real) == value && Double(real);
  }

  pb::Message& root_;
  std::vector<Level> open_;
  std::set<std::string> keys_;  // Of the map that is open.
};

}  // namespace

bool ReadPlainJson(std::string_view json, pb::Message& message) {
  MessageFiller filler(message);
  return nlohmann::json::sax_parse(json.data(), json.data() + json.size(), &filler);
}

}  // namespace assay
