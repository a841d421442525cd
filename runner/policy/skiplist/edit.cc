#include "runner/policy/skiplist/edit.h"

#include <fmt/format.h>

#include <algorithm>

namespace assay {
namespace {

constexpr size_t kNowhere = std::string::npos;

struct Record {
  std::string code;      // With blanks in place of strings and comments.
  std::string comments;  // A line each.
};

Record TakeApart(std::string_view text) {
  Record record = {std::string(text), ""};
  for (size_t i = 0; i < text.size(); ++i) {
    size_t end = i + 1;
    if (text[i] == '#') {
      end = std::min(text.find('\n', i), text.size());
      record.comments += std::string(text.substr(i, end - i)) + "\n";
    } else if (text[i] == '"' || text[i] == '\'') {
      while (end < text.size() && text[end] != text[i]) end += text[end] == '\\' ? 2 : 1;
      end = std::min(end + 1, text.size());
    } else {
      continue;
    }
    record.code.replace(i, end - i, end - i, ' ');
    i = end - 1;
  }
  return record;
}

void Remove(const Place& place, const Record& record, std::string& text) {
  size_t begin = place.begin;
  size_t end = std::min(text.find_first_not_of(" \t", place.end), text.size());
  const size_t indent = begin == 0 ? 0 : text.find_last_not_of(" \t", begin - 1) + 1;
  const bool starts_line = indent == 0 || text[indent - 1] == '\n';
  if (starts_line && (end == text.size() || text[end] == '\n')) {
    begin = indent;
    end = std::min(end + 1, text.size());
  }
  text.replace(begin, end - begin, record.comments);
}

void Rescale(const Place& place, const Record& record, double scale, std::string& text) {
  const size_t colon = record.code.find(':', record.code.find("scale"));
  const size_t begin = record.code.find_first_not_of(" \t\n\v\f", colon + 1);
  const size_t end = record.code.find_first_of(" \t\n\v\f,;}>", begin);
  if (colon == kNowhere || end == kNowhere) place.Refuse("cannot find this entry's scale");
  text.replace(place.begin + begin, end - begin, fmt::format("{}", scale));
}

}  // namespace

std::string ApplyEdits(std::string text, std::vector<Edit> edits) {
  // From the end, so that earlier places stay true.
  std::ranges::sort(edits, std::greater(), [](const Edit& e) { return e.entry->place.begin; });
  for (const Edit& edit : edits) {
    const Place& place = edit.entry->place;
    const Record record =
        TakeApart(std::string_view(text).substr(place.begin, place.end - place.begin));
    if (edit.scale == 0) {
      Remove(place, record, text);
    } else {
      Rescale(place, record, edit.scale, text);
    }
  }
  return text;
}

std::string FormatEntry(const char* kind, const proto::SkipListEntry& fields) {
  std::string line = fmt::format("{} {{ test: {}", kind, QuoteTextProto(fields.test()));
  if (!fields.hardware().empty()) line += " hardware: " + QuoteTextProto(fields.hardware());
  for (const int cause : fields.cause()) line += " cause: " + proto::Cause_Name(cause);
  if (fields.has_strict()) line += fmt::format(" strict: {}", fields.strict());
  if (fields.has_scale()) line += fmt::format(" scale: {}", fields.scale());
  if (fields.has_atol()) line += fmt::format(" atol: {}", fields.atol());
  if (fields.has_rtol()) line += fmt::format(" rtol: {}", fields.rtol());
  if (fields.has_percent()) line += fmt::format(" percent: {}", fields.percent());
  if (fields.has_over()) line += " over: " + QuoteTextProto(fields.over());
  if (fields.has_at_least()) line += fmt::format(" at_least: {}", fields.at_least());
  if (fields.has_ms()) line += fmt::format(" ms: {}", fields.ms());
  line += " reason: " + QuoteTextProto(fields.reason());
  if (fields.has_expires()) line += " expires: " + QuoteTextProto(fields.expires());
  return line + " }";
}

}  // namespace assay
