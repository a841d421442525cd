// A parsed JSON file, in which asking for what is not there gives null.
#ifndef ASSAY_RUNNER_RESULTS_IMPORT_JSON_H_
#define ASSAY_RUNNER_RESULTS_IMPORT_JSON_H_

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace assay {

class Json {
 public:
  // Also takes the bare NaN and Infinity that Python and Google Benchmark write, as null. `name` is
  // for messages. Throws InputError.
  static Json Parse(std::string_view text, const std::string& name);

  Json operator[](std::string_view key) const;
  bool null() const;
  bool is_array() const;
  bool is_true() const;
  // Each is empty for a value of another type.
  std::vector<Json> Items() const;
  std::vector<std::pair<std::string, Json>> Members() const;
  // A string, or a number or truth value as it is written.
  std::string Text() const;
  // A finite number, which may be in quotes.
  std::optional<double> Number() const;

 private:
  explicit Json(std::shared_ptr<const nlohmann::json> value) : value_(std::move(value)) {}

  // Points at one value, or is null for an absent one, and keeps the whole file alive.
  std::shared_ptr<const nlohmann::json> value_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_IMPORT_JSON_H_
