#include "runner/base/files/atomic_file.h"

#include <gmock/gmock.h>

#include "tests/support/paths.h"
#include "tests/support/refusal.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using test::Contents;
using test::Refusal;
using testing::HasSubstr;

TEST(AtomicFile, MakesFoldersAndLeavesNothingElse) {
  const test::TempFolder folder;
  WriteAtomically(folder / "é b/c", "one");
  WriteAtomically(folder / "é b/c", "two");
  EXPECT_EQ(Contents(folder / "é b/c"), "two");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "é b"), {}), 1);
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  const test::TempFolder folder;
  fs::create_symlink("real", folder / "link");
  WriteAtomically(folder / "link", "one");
  fs::permissions(folder / "real", fs::perms::owner_all);
  WriteAtomically(folder / "link", "two");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(Contents(folder / "real"), "two");
  EXPECT_EQ(fs::status(folder / "real").permissions(), fs::perms::owner_all);
}

TEST(AtomicFile, ChangesNothingBeforeTheCommit) {
  const test::TempFolder folder;
  const std::string file = folder.Write("a", "old");
  {
    const StagedFile staged(file, "new");
    EXPECT_EQ(Contents(file), "old");
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(AtomicFile, WritesToADeviceInPlace) {
  ASSERT_NO_THROW(CheckWritable("/dev/full"));
  EXPECT_THAT(Refusal([] { WriteAtomically("/dev/full", "x"); }), HasSubstr("No space left"));
}

TEST(AtomicFile, FindsAnUnwritablePathWithoutChangingAnything) {
  const test::TempFolder folder;
  CheckWritable(folder / "new/deep/file");
  EXPECT_TRUE(fs::is_empty(folder.path()));
  const std::string file = folder.Write("file", "old");
  CheckWritable(file);
  EXPECT_EQ(Contents(file), "old");
  EXPECT_THAT(Refusal([&] { CheckWritable(file + "/x"); }), HasSubstr("file/x: Not a directory"));
  EXPECT_THAT(Refusal([&] { CheckWritable(folder.path()); }), HasSubstr("Is a directory"));
  EXPECT_THAT(Refusal([&] { CheckWritable(folder / "new/"); }), HasSubstr("Is a directory"));
  EXPECT_THAT(Refusal([&] { CheckWritable(""); }), HasSubstr("found an empty one"));
}

}  // namespace
}  // namespace assay
