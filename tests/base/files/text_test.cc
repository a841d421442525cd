#include "runner/base/text.h"

#include <gmock/gmock.h>

#include "runner/base/files/text_file.h"
#include "runner/base/files/text_proto.h"
#include "runner/proto/skiplist.pb.h"
#include "tests/support/paths.h"
#include "tests/support/refusal.h"

namespace assay {
namespace {

using std::string_literals::operator""s;
using test::Refusal;
using testing::HasSubstr;

TEST(TextFile, EveryWayOfSavingGivesTheSameTextAndIsWrittenBackAsItWas) {
  for (const std::string& bytes : {
           "a\né\n"s,
           "a\r\né\r\n"s,
           "\xEF\xBB\xBF\x61\r\né\r\n"s,
           "\xFF\xFE\x61\0\r\0\n\0\xE9\0\r\0\n\0"s,
           "\xFE\xFF\0a\0\n\0\xE9\0\n"s,
           "\xFF\xFE\0\0a\0\0\0\n\0\0\0\xE9\0\0\0\n\0\0\0"s,
       }) {
    const Text text = DecodeText(bytes, "f");
    EXPECT_EQ(text.utf8, "a\né\n");
    EXPECT_EQ(EncodeText(text), bytes);
  }
  EXPECT_EQ(EncodeText(DecodeText("a\rb\r", "f")), "a\rb\r");
  EXPECT_EQ(DecodeText("a\r\xEF\xBB\xBFé\r", "f").utf8, "a\né\n");
}

TEST(TextFile, KeepsCharactersThatNeedFourBytes) {
  for (const std::string& bytes :
       {"\xFF\xFE\x3D\xD8\0\xDE"s, "\xFE\xFF\xD8\x3D\xDE\0"s, "\0\0\xFE\xFF\0\x01\xF6\0"s}) {
    const Text text = DecodeText(bytes, "f");
    EXPECT_EQ(text.utf8, "😀");
    EXPECT_EQ(EncodeText(text), bytes);
  }
}

TEST(TextFile, NamesWhatIsNotText) {
  const auto refusal = [](const std::string& bytes) {
    return Refusal([&] { DecodeText(bytes, "f"); });
  };
  EXPECT_THAT(refusal("a\n# caf\xE9\n"), HasSubstr("f:2: expected UTF-8 text"));
  EXPECT_THAT(refusal("a\0\n\0"s), HasSubstr("f:1: expected text, found a zero byte"));
  EXPECT_THAT(refusal("\xFF\xFE\x61\0\n\0b"s), HasSubstr("f:2: expected UTF-16LE text"));
  EXPECT_THAT(refusal("\xFE\xFF\0\n\xD8\x3D\0a"s), HasSubstr("f:2: expected UTF-16BE text"));
  EXPECT_THAT(refusal("\0\0\xFE\xFF\0\x11\0\0"s), HasSubstr("f:1: expected UTF-32BE text"));
  EXPECT_THAT(refusal("a\r\n\r\n<<<<<<< HEAD\r\n"), HasSubstr("f:3: found the merge-conflict"));
}

TEST(TextFile, RefusesALargeFileWithItsSize) {
  const test::TempFolder folder;
  const std::string file = folder.Write("large", "");
  std::filesystem::resize_file(file, 2 * kMaxTextBytes);
  EXPECT_THAT(Refusal([&] { ReadText(file); }), HasSubstr("at most 16.0 MiB, found 32.0 MiB"));
  EXPECT_THAT(Refusal([&] { ReadText("/dev/zero", 100); }), HasSubstr("at most 100 bytes"));
  EXPECT_THAT(Refusal([&] { ReadText(folder / "absent"); }), HasSubstr("absent: No such file"));
}

TEST(TextProto, ErrorsGiveLineCauseAndNearestWord) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\nskp { }", "f:2: unknown field `skp`; did you mean `skip`?"},
      {"skip {\n resaon: 'x' }", "f:2: unknown field `resaon`; did you mean `reason`?"},
      {"skip { platform: 'x' }", "expected one of test, hardware, reason"},
      {"xfail { cause: mismatch }", "f:1: unknown cause `mismatch`; did you mean `MISMATCH`?"},
      {"xfail { cause: \"CRASH\" }", "leave out the quotes"},
      {"skip { test: gelu }", "put the value in double quotes"},
      {"skip { test: “a” }", "curly quote"},
      {"skip { test: 'a' test: 'b' }", "`test` is given twice"},
      {"skip { test: 'a }\nskip { }", "f:1: a string has no closing quote"},
      {"skip { test: 'a'\nskip { }", "f:1: this record has no closing bracket"},
      {"\nskip { test: 'a'\n\n", "f:2: this record has no closing bracket"},
      {"\x1B[1mskip { }", "f:1: found a control character"},
      {"// note", "comments start with #"},
      {"tolerance { scale: 1,5 }", "write decimals with a point"},
      {"skip { test: 'data\\q' }", "write / in paths"},
      {"skip: [{}, {}]", "expected one `skip` a line"},
      {"speed { a: 1 }\nversion: 2", "f:2: this file has format version 2, which is newer"},
      {"version: 0", "versions start at 1"},
      {"skip " + std::string(100000, '{'), "f:1: expected a field's name, found `{`"},
      {ReplaceAll(std::string(100000, 'a'), "a", "later { "), "f:1: unknown field `later`"},
      {"xfail { cause: LATER }\nversion: 2", "f:2: this file has format version 2"},
      {"skip { }\n# {\nskip { test: '}'", "f:3: this record has no closing bracket"},
      {"skip { version: 2 }", "f:1: unknown field `version`"},
      {"skip: [{}]", "expected one `skip` a line"},
  };
  for (const auto& item : cases) {
    proto::SkipListFile message;
    EXPECT_THAT(Refusal([&] { ParseTextProto(item.first, "f", 1, message); }),
                HasSubstr(item.second));
  }
}

TEST(TextProto, PlacesHoldExactlyTheirRecords) {
  const std::string text = "version: 1\n\tskip {\ttest: 'é}' } skip: <\n # }\n>; # end\n";
  proto::SkipListFile message;
  const std::vector<Place> places = ParseTextProto(text, "f", 1, message).at("skip");
  ASSERT_EQ(places.size(), 2);
  EXPECT_EQ(text.substr(places[0].begin, places[0].end - places[0].begin), "skip {\ttest: 'é}' }");
  EXPECT_EQ(text.substr(places[1].begin, places[1].end - places[1].begin), "skip: <\n # }\n>;");
  EXPECT_EQ(places[1].Name(), "f:2");
}

TEST(TextProto, QuotedTextReadsBack) {
  for (const std::string& text : {"é \"a\" \\n\n\t1"s, "\x1B[0m\x7F\0"s}) {
    proto::SkipListFile message;
    const std::string line = "skip { reason: " + QuoteTextProto(text) + " }";
    ParseTextProto(DecodeText(line, "f").utf8, "f", 1, message);
    EXPECT_EQ(message.skip(0).reason(), text);
  }
}

}  // namespace
}  // namespace assay
