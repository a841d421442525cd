// Goldens and skip lists through the command line.
#include <fstream>

#include "runner/base/files/text_file.h"
#include "tests/plan/user_project.h"

namespace assay::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using GoldensCli = UserProject;
using SkipListsCli = UserProject;

TEST_F(GoldensCli, AreRecordedAndThenTellWhatChanged) {
  EXPECT_EQ(Verdict(), "0 PASS");
  EXPECT_THAT(text, HasSubstr("1 test without a golden"));
  EXPECT_EQ(Verdict("--require-goldens"), "1 FAIL NO_GOLDEN");
  EXPECT_EQ(Verdict("--update-goldens", "wrong"), "1 FAIL MISMATCH");
  EXPECT_THAT(text, HasSubstr("nothing changed; left out 1 test"));
  EXPECT_EQ(Verdict("--update-goldens"), "0 PASS");
  EXPECT_THAT(text, ContainsRegex("goldens/cpu/.*/moody/rms_norm.txtpb: 1 added"));
  EXPECT_EQ(Verdict("--require-goldens --bitwise"), "0 PASS");
  EXPECT_EQ(Verdict("--seed 7"), "0 PASS");
  EXPECT_EQ(Verdict("", "bits"), "0 PASS");
  EXPECT_THAT(text, HasSubstr("1 test with other bits"));
  EXPECT_EQ(Verdict("--bitwise", "bits"), "1 REGRESSION BITS_CHANGED");
  EXPECT_THAT(text, ContainsRegex("\\$ .*--bitwise"));
  EXPECT_EQ(Verdict("", "decline"), "1 REGRESSION DECLINED");
  EXPECT_EQ(Verdict("", "worse"), "1 REGRESSION ERROR_GREW");

  // The result file of that run accepts the change, even where the plugin is not built.
  fs::rename(root / "moody.so", root / "away.so");
  EXPECT_EQ(Assay("--update-goldens r.json"), 0) << text;
  EXPECT_THAT(text, ContainsRegex("f32/128x768: error [0-9.]+ -> [0-9.]+, new bits"));
  EXPECT_EQ(Assay("--update-goldens r.json"), 0);
  EXPECT_EQ(text, "Goldens: nothing changed.\n");
  fs::rename(root / "away.so", root / "moody.so");
  EXPECT_EQ(Verdict("--bitwise", "worse"), "0 PASS");
}

TEST_F(GoldensCli, ProblemsAreFoundBeforeAnyTestRuns) {
  Write("file", "");
  EXPECT_THAT(Verdict("--update-goldens --goldens file/x"), HasSubstr("Not a directory"));
  EXPECT_THAT(Verdict("--update-goldens --seed 1"), HasSubstr("leave out --seed"));
  Write("goldens/cases/rms_norm.txtpb", "version: 1\n<<<<<<< HEAD\n");
  EXPECT_THAT(Verdict(), HasSubstr("goldens/cases/rms_norm.txtpb:2: found the merge-conflict"));
  EXPECT_THAT(text, Not(HasSubstr("Checking")));
}

TEST_F(GoldensCli, AUsersKernelStaysOutOfTheBuiltInFolders) {
  Verdict("", "wrong");
  // Links stand for assay's own repository, where the project's folders are the built-in ones.
  for (const char* name : {"goldens", "skiplists"}) {
    fs::create_directory_symlink(SourceFolder() / name, root / name);
  }
  EXPECT_EQ(Assay(kOne + std::string("--update-goldens"), "wrong"), 2);
  EXPECT_THAT(text, HasSubstr("rms_norm/moody/f32/128x768 is not a built-in test"));
  EXPECT_EQ(Assay("--update-goldens r.json"), 2);
  EXPECT_THAT(text, HasSubstr("with --goldens DIR"));
  fs::remove(root / "assay.txtpb");
  EXPECT_EQ(Assay("--update-goldens r.json"), 2);
  EXPECT_THAT(text, HasSubstr("holds the built-in goldens"));
}

TEST_F(GoldensCli, ResultFilesAreChecked) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{}", "found no `schema_version`"},
      {R"({"schema_version": 2, "results": 5})", "schema version 2, which is newer"},
      {R"({"schema_version": 1, "results": [{"id": "a)", "damaged or cut short"},
      {R"({"schema_version": 1, "results": [{"id": "a"}]})", "ran in environment 0"},
      {R"({"schema_version": 1, "seed": 3, "environments": [{}], "results": [{"id": "a"}]})",
       "results are of seed 3"},
  };
  for (const auto& [json, refusal] : cases) {
    Write("bad.json", json);
    EXPECT_EQ(Assay("--update-goldens bad.json"), 2);
    EXPECT_THAT(text, HasSubstr(refusal));
  }
  Verdict();
  const std::string later = R"({"new": [1], )" + Contents(root / "r.json").substr(1);
  Write("saved.json", EncodeText({later, {"UTF-16LE", "\xFF\xFE", 2}, "\r\n"}));
  EXPECT_EQ(Assay("--update-goldens saved.json -k 'gelu/*'"), 2);
  EXPECT_EQ(Assay("--update-goldens saved.json"), 0) << text;
  EXPECT_EQ(Verdict("--require-goldens"), "0 PASS");
}

TEST_F(SkipListsCli, AFailureIsListedAndItsEntryRemovedOnceItPasses) {
  EXPECT_EQ(Verdict("", "wrong"), "1 FAIL MISMATCH");
  EXPECT_EQ(Assay("skiplist add r.json"), 2);
  EXPECT_EQ(Assay("skiplist add r.json --reason 'bug 7'"), 0) << text;
  const fs::path list = fs::directory_iterator(root / "skiplists")->path();
  std::ofstream(list, std::ios::app) << "# Kept.\n";
  EXPECT_EQ(Verdict("", "wrong"), "0 XFAIL MISMATCH");
  EXPECT_EQ(Assay("skiplist check r.json"), 0) << text;
  EXPECT_EQ(Verdict("", "crash"), "1 FAIL CRASH");
  EXPECT_EQ(Verdict(), "1 XPASS");
  EXPECT_EQ(Assay("skiplist check r.json"), 1);
  EXPECT_THAT(text, HasSubstr(".txtpb:2: now passes"));
  EXPECT_EQ(Assay("skiplist check r.json --fix"), 0) << text;
  EXPECT_EQ(Contents(list), "version: 1\n# Kept.\n");
}

TEST_F(SkipListsCli, EachKindDoesItsJob) {
  const auto list = [&](const std::string& kind, const std::string& more = "") {
    Write("skiplists/a.txtpb",
          kind + " { test: '*/moody/float32/128x768' reason: 'r' " + more + "}");
  };
  list("flaky");
  EXPECT_EQ(Verdict("", "flaky"), "0 FLAKY NONDETERMINISTIC");
  EXPECT_EQ(Verdict("", "wrong"), "1 FAIL MISMATCH");
  list("tolerance", "rtol: 0.02");
  EXPECT_EQ(Verdict("", "wrong"), "0 PASS");
  list("tolerance", "scale: 1e9");
  EXPECT_EQ(Verdict("", "wrong"), "0 INCONCLUSIVE WEAK");
  EXPECT_EQ(Assay("skiplist check --fix r.json"), 0);
  EXPECT_THAT(text, HasSubstr("(lowered)"));
  EXPECT_EQ(Verdict("", "wrong"), "0 PASS");
  list("skip");
  EXPECT_EQ(Verdict("", "crash"), "2 SKIP LISTED");
  EXPECT_EQ(Verdict("--no-skip", "crash"), "1 FAIL CRASH");
  list("skip", "expires: '2020-01-01'");
  EXPECT_EQ(Verdict(), "0 PASS");
  EXPECT_THAT(text, HasSubstr("expired on 2020-01-01"));
}

TEST_F(SkipListsCli, FixKeepsAFileAsItWasSaved) {
  const auto saved = [](const std::string& utf8) {
    return EncodeText({utf8, {"UTF-16LE", "\xFF\xFE", 2}, "\r\n"});
  };
  const std::string kept = "# Été\n\nskip { test: 'rms_norm/*' hardware: 'SM_90' reason: 'r' }\n";
  Write("skiplists/a.txtpb", saved(kept + "skip { test: 'rms_nrom/*' reason: 'r' }\n"));
  EXPECT_EQ(Verdict(), "0 PASS");
  EXPECT_THAT(text, HasSubstr("a.txtpb:4: rms_nrom/* matches no loaded kernel; did you mean"));
  EXPECT_EQ(Assay("skiplist check --fix"), 0) << text;
  EXPECT_EQ(Contents(root / "skiplists/a.txtpb"), saved(kept));
}

TEST_F(SkipListsCli, ListShowsTagsAndEntriesForAnyMachine) {
  Write("skiplists/a.txtpb",
        "skip { test: '*' hardware: 'riscv64' reason: 'r' }\n"
        "xfail { test: '*' hardware: 'neon' reason: 'r' }\n");
  const std::string list = "list -k rms_norm/moody/f32/128x768 ";
  EXPECT_EQ(Assay(list), 0);
  EXPECT_THAT(text, HasSubstr("; tags: cpu "));
  Assay(list + "--hardware riscv64");
  EXPECT_THAT(text, HasSubstr("128x768  skip skiplists/a.txtpb:1\n"));
  EXPECT_EQ(Assay(kOne + std::string("--hardware SVE"), "crash"), 0);
  EXPECT_THAT(text, HasSubstr("128x768  xfail skiplists/a.txtpb:2\n"));
  EXPECT_EQ(Assay(list + "--hardware avx3"), 2);
  EXPECT_THAT(text, HasSubstr("--hardware: unknown hardware tag `avx3`; did you mean"));
}

}  // namespace
}  // namespace assay::test
