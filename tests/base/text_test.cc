#include "runner/base/text.h"

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <random>

namespace assay {
namespace {

TEST(Glob, AgreesWithTheCLibraryOnSeededPatterns) {
  std::mt19937 random(1);
  const auto word = [&](std::string_view letters) {
    std::string text(random() % 8, ' ');
    for (char& c : text) c = letters[random() % letters.size()];
    return text;
  };
  for (int i = 0; i < 50000; ++i) {
    const std::string pattern = word("ab/*?*");
    const std::string text = word("ab/");
    ASSERT_EQ(GlobMatch(pattern, text), fnmatch(pattern.c_str(), text.c_str(), 0) == 0)
        << pattern << " on " << text;
  }
}

TEST(Text, SuggestsOnlyNearWords) {
  EXPECT_EQ(DidYouMean("sofmax", {"gelu", "softmax"}), "; did you mean `softmax`?");
  EXPECT_EQ(DidYouMean("convolution", {"gelu", "softmax"}), "");
}

TEST(Text, PrintableEscapesControlsAndBrokenUtf8) {
  EXPECT_EQ(Printable("é\t\x1b[2J\xff\xc2\x9b"), "é\t\\x1b[2J\\xff\\xc2\\x9b");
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
