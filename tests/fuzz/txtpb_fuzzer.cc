// Any bytes, as any of the four kinds of .txtpb file, are either read or refused with a printable
// message that starts with the file's name. What is read survives being edited or written again.
#include <cstdlib>
#include <functional>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/plan/project.h"
#include "runner/plan/suite.h"
#include "runner/policy/golden/golden_store.h"
#include "runner/policy/skiplist/edit.h"

namespace assay {
namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

bool Accepts(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const InputError& error) {
    const std::string message = error.what();
    Require(message.starts_with("f:") && Printable(message) == message);
    return false;
  }
}

// Removes every other entry, and rescales those left that can be.
void EditSkipList(const std::string& text, const std::vector<Entry>& entries) {
  std::vector<Edit> edits;
  std::string expected;
  for (size_t i = 0; i < entries.size(); ++i) {
    proto::SkipListEntry fields = entries[i].fields;
    if (i % 2 == 1) {
      edits.push_back({&entries[i]});
      continue;
    }
    if (fields.has_scale()) {
      edits.push_back({&entries[i], 3});
      fields.set_scale(3);
    }
    expected += FormatEntry(entries[i].KindName(), fields);
  }
  std::string found;
  for (const Entry& entry : ParseSkipList(ApplyEdits(text, edits), "f")) {
    found += FormatEntry(entry.KindName(), entry.fields);
  }
  Require(found == expected);
}

void Fuzz(std::string_view bytes) {
  Text text;
  if (!Accepts([&] { text = DecodeText(std::string(bytes), "f"); })) return;
  Require(DecodeText(EncodeText(text), "f").utf8 == text.utf8);

  std::vector<Entry> entries;
  if (Accepts([&] { entries = ParseSkipList(text.utf8, "f"); })) EditSkipList(text.utf8, entries);
  GoldenFile goldens;
  if (Accepts([&] { goldens = ParseGoldens(text.utf8, "f"); })) {
    const std::string written = FormatGoldens(goldens);
    Require(FormatGoldens(ParseGoldens(DecodeText(written, "f").utf8, "f")) == written);
  }
  Accepts([&] { ParseProject(text.utf8, "f"); });
  Accepts([&] { ParseSuite(text.utf8, "f"); });
}

}  // namespace
}  // namespace assay

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  assay::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
