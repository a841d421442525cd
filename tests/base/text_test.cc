#include "runner/base/text.h"

#include <gtest/gtest.h>

namespace assay {
namespace {

TEST(Text, SuggestsOnlyNearWords) {
  EXPECT_EQ(DidYouMean("sofmax", {"gelu", "softmax"}), "; did you mean `softmax`?");
  EXPECT_EQ(DidYouMean("convolution", {"gelu", "softmax"}), "");
}

TEST(Text, PrintableEscapesControlsAndBrokenUtf8) {
  EXPECT_EQ(Printable("é\t\x1b[2J\xff\xc2\x9b"), "é\t\\x1b[2J\\xff\\xc2\\x9b");
}

TEST(Text, PrintableEscapesEachKindOfInvalidSequence) {
  EXPECT_EQ(Printable("\xC0\xAF"), R"(\xc0\xaf)");                  // Overlong.
  EXPECT_EQ(Printable("\xED\xA0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(Printable("\xF4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Above U+10FFFF.
  EXPECT_EQ(Printable("😀\xE2\x82"), R"(😀\xe2\x82)");                // Cut short.
}

TEST(Text, CountsCharactersAndNotBytes) {
  EXPECT_EQ(CountCharacters("1 µs 😀"), 6);
  EXPECT_EQ(CountCharacters("a\xFF"), 2);
}

TEST(Text, QuotesForTheShell) {
  EXPECT_EQ(ShellQuote("gelu/acme/f32/3x8"), "gelu/acme/f32/3x8");
  EXPECT_EQ(ShellQuote("it's $(x)"), "'it'\\''s $(x)'");
}

TEST(Text, FormatsSizesAndTimes) {
  EXPECT_EQ(FormatBytes(1536), "1.50 KiB");
  EXPECT_EQ(FormatNanoseconds(999.7), "1.00 µs");
  EXPECT_EQ(FormatNanoseconds(12.34e6), "12.3 ms");
}

}  // namespace
}  // namespace assay
