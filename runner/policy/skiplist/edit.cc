#include "runner/policy/skiplist/edit.h"

#include <fmt/format.h>

#include <algorithm>

#include "runner/base/text.h"

namespace assay {
namespace {

// The comments inside an entry, a line each.
std::string CommentsIn(std::string_view entry) {
  const std::vector<std::string_view> tokens = TextProtoTokens(entry);
  std::string comments;
  for (size_t i = 1; i < tokens.size(); ++i) {
    for (const std::string& line : Split({tokens[i - 1].end(), tokens[i].begin()}, '\n')) {
      const size_t start = line.find('#');
      if (start != std::string::npos) comments += line.substr(start) + "\n";
    }
  }
  return comments;
}

// Leaves the entry's comments in its place. An entry that has its lines to itself takes them along.
void Remove(const Place& place, std::string& text) {
  const std::string comments = CommentsIn(text.substr(place.begin, place.end - place.begin));
  size_t begin = place.begin;
  size_t end = std::min(text.find_first_not_of(" \t", place.end), text.size());
  const size_t indent = begin == 0 ? 0 : text.find_last_not_of(" \t", begin - 1) + 1;
  const bool starts_line = indent == 0 || text[indent - 1] == '\n';
  if (starts_line && (end == text.size() || text[end] == '\n')) {
    begin = indent;
    end = std::min(end + 1, text.size());
  }
  text.replace(begin, end - begin, comments);
}

void Rescale(const Place& place, double scale, std::string& text) {
  const std::vector<std::string_view> tokens =
      TextProtoTokens(std::string_view(text).substr(place.begin, place.end - place.begin));
  const auto name = std::ranges::find(tokens, "scale");
  if (tokens.end() - name < 3) place.Refuse("cannot find this entry's scale");
  const std::string_view number = name[2];  // It follows the colon.
  text.replace(number.data() - text.data(), number.size(), fmt::format("{}", scale));
}

}  // namespace

std::string ApplyEdits(std::string text, std::vector<Edit> edits) {
  // The last entry is edited first, so that the offsets of the others stay valid.
  std::ranges::sort(edits, std::greater(), [](const Edit& e) { return e.entry->place.begin; });
  for (const Edit& edit : edits) {
    if (edit.scale == 0) {
      Remove(edit.entry->place, text);
    } else {
      Rescale(edit.entry->place, edit.scale, text);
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
  if (fields.has_of()) line += " of: " + QuoteTextProto(fields.of());
  if (fields.has_over()) line += " over: " + QuoteTextProto(fields.over());
  if (fields.has_at_least()) line += fmt::format(" at_least: {}", fields.at_least());
  if (fields.has_ms()) line += fmt::format(" ms: {}", fields.ms());
  line += " reason: " + QuoteTextProto(fields.reason());
  if (fields.has_expires()) line += " expires: " + QuoteTextProto(fields.expires());
  return line + " }";
}

}  // namespace assay
