#include "runner/base/files/npy.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/paths.h"
#include "tests/support/refusal.h"

namespace assay {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;
using testing::HasSubstr;

std::string Npy(const std::string& type, const std::string& shape, const std::string& data,
                const std::string& fortran = "False", char version = 1) {
  const std::string header =
      "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::vector<double> Values(const std::string& bytes) {
  const test::TempFolder folder;
  const std::string file = folder.Write("x.npy", bytes);
  size_t size = 1;
  for (const int64_t dim : ReadNpyShape(file)) size *= dim;
  std::vector<double> values(size);
  ReadNpy(file, values);
  return values;
}

TEST(Npy, ReadsEachTypeInEitherByteOrder) {
  EXPECT_THAT(Values(Npy("'<f2'", "(2,)", "\x00\x3E\x00\xFC"s)), ElementsAre(1.5, -HUGE_VAL));
  EXPECT_THAT(Values(Npy("'>f4'", "(1,)", "\xC0\x20\0\0"s)), ElementsAre(-2.5));
  EXPECT_THAT(Values(Npy("'<f8'", "()", "\0\0\0\0\0\0\xF8\x3F"s)), ElementsAre(1.5));
  EXPECT_THAT(Values(Npy("'<V2'", "(1,)", "\x20\xC0")), ElementsAre(-2.5));
  EXPECT_THAT(Values(Npy("'|i1'", "(2,)", "\xFF\x7F")), ElementsAre(-1, 127));
  EXPECT_THAT(Values(Npy("'>i2'", "(1L,)", "\xFF\x00"s)), ElementsAre(-256));
  EXPECT_THAT(Values(Npy("'<u4'", "(1,)", "\xFF\xFF\xFF\xFF")), ElementsAre(4294967295.0));
  EXPECT_THAT(Values(Npy("'<i8'", "(1,)", "\xFE" + std::string(7, '\xFF'))), ElementsAre(-2));
  EXPECT_THAT(Values(Npy("'|b1'", "(2,)", "\0\1"s, "False", 3)), ElementsAre(0, 1));
  EXPECT_THAT(Values(Npy("'<f4'", "(0, 3)", "", "False", 2)), ElementsAre());
}

TEST(Npy, PutsFortranOrderInRowMajorOrder) {
  EXPECT_THAT(Values(Npy("'|u1'", "(2, 3, 2)", "\0\6\2\x8\4\xA\1\7\3\x9\5\xB"s, "True")),
              ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

TEST(Npy, ReadsWhatItWrites) {
  const test::TempFolder folder;
  std::vector<double> values(30000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 0.1 * static_cast<double>(i);
  WriteNpy(folder / "x.npy", std::vector<int64_t>{3, 10000}, values);
  EXPECT_THAT(ReadNpyShape(folder / "x.npy"), ElementsAre(3, 10000));
  EXPECT_EQ(Values(test::Contents(folder / "x.npy")), values);
  EXPECT_EQ(std::filesystem::file_size(folder / "x.npy"), 128 + 8 * values.size());
}

TEST(Npy, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "x.npy: expected a .npy file"},
      {"PK\3\4", "zip archive"},
      {"version https://git-lfs.github.com/spec/v1", "git lfs pull"},
      {Npy("'<f4'", "(1,)", "1234", "False", 4), "version 1, 2 or 3, found 4"},
      {Npy("'<f4'", "(1,)", "").substr(0, 30), "ends in its header"},
      {Npy("'<f4'", "(2, 3)", "1234"), "(2, 3) needs 24 bytes of data, found 4"},
      {Npy("'|u1'", "(1,)", "12"), "one array to a file"},
      {Npy("'|O'", "(1,)", ""), "found the type `|O`"},
      {Npy("[('a', '<f4')]", "(1,)", ""), "found the type `records`"},
      {Npy("'<f4'", "(-1,)", ""), "expected a shape"},
      {Npy("'<f4'", "(4294967296, 4294967296)", ""), "at most 2^53 elements"},
  };
  for (const auto& item : cases) {
    EXPECT_THAT(test::Refusal([&] { Values(item.first); }), HasSubstr(item.second));
  }
}

}  // namespace
}  // namespace assay
