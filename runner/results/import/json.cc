#include "runner/results/import/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

using Value = nlohmann::json;

const Value& Of(const std::shared_ptr<const Value>& value) {
  static const Value absent;
  return value ? *value : absent;
}

// Puts null in place of each NaN or infinity outside a string, which no JSON parser accepts.
std::string WithoutBareWords(std::string_view text) {
  std::string json;
  json.reserve(text.size());
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (!quoted && (c == '-' || c == 'N' || c == 'I' || c == 'n' || c == 'i')) {
      constexpr auto kWords = std::to_array<std::string_view>(
          {"NaN", "-NaN", "nan", "-nan", "Infinity", "-Infinity", "inf", "-inf"});
      const auto word = std::ranges::find_if(
          kWords, [&](std::string_view start) { return text.substr(i).starts_with(start); });
      if (word != kWords.end()) {
        json += "null";
        i += word->size() - 1;
        continue;
      }
    }
    json += c;
    if (quoted && c == '\\' && i + 1 < text.size()) json += text[++i];
    if (c == '"') quoted = !quoted;
  }
  return json;
}

}  // namespace

Json Json::Parse(std::string_view text, const std::string& name) {
  try {
    return Json(std::make_shared<const Value>(Value::parse(WithoutBareWords(text))));
  } catch (const Value::exception& error) {
    const std::string_view why = error.what();
    throw InputError(fmt::format("{}: this JSON is damaged or cut short, so copy it again: {}",
                                 name, Printable(why.substr(why.find(' ') + 1, 200))));
  }
}

Json Json::operator[](std::string_view key) const {
  const auto found = Of(value_).find(std::string(key));
  return Json({value_, found == Of(value_).end() ? nullptr : &*found});
}

bool Json::null() const { return Of(value_).is_null(); }

bool Json::is_array() const { return Of(value_).is_array(); }

bool Json::is_true() const { return Of(value_).is_boolean() && Of(value_).get<bool>(); }

std::vector<Json> Json::Items() const {
  std::vector<Json> items;
  if (!is_array()) return items;
  for (const Value& item : Of(value_)) items.push_back(Json({value_, &item}));
  return items;
}

std::vector<std::pair<std::string, Json>> Json::Members() const {
  std::vector<std::pair<std::string, Json>> members;
  if (!Of(value_).is_object()) return members;
  for (const auto& [key, value] : Of(value_).get_ref<const Value::object_t&>()) {
    members.emplace_back(key, Json({value_, &value}));
  }
  return members;
}

std::string Json::Text() const {
  const Value& value = Of(value_);
  if (value.is_string()) return value.get_ref<const std::string&>();
  if (value.is_boolean()) return is_true() ? "true" : "false";
  return value.is_number() ? fmt::format("{}", value.get<double>()) : "";
}

std::optional<double> Json::Number() const {
  const Value& value = Of(value_);
  if (value.is_number()) return value.get<double>();
  const std::string text = Text();
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || !std::isfinite(number)) return std::nullopt;
  return number;
}

}  // namespace assay
