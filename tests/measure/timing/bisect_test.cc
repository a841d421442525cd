// assay bisect, on repositories whose commits set the pace of a scripted kernel.
#include <fmt/core.h>

#include "tests/measure/timing/gate.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

constexpr const char* kGit = "git -c user.name=test -c user.email=test@example.invalid ";

class Bisect : public Gate {
 protected:
  // One commit for each text, whose subject is `step N`. One that is `broken` does not build.
  void Commit(const std::vector<std::string>& paces) const {
    std::string script = "git init -q .";
    for (size_t i = 0; i < paces.size(); ++i) {
      script += fmt::format(
          " && echo {} >paces && git add paces && {}commit -q --allow-empty -m 'step {}'",
          ShellQuote(paces[i]), kGit, i);
    }
    ASSERT_EQ(InFolder(script).status, 0);
  }

  static std::string BuildFlag() {
    return " --build " + ShellQuote("! grep -q broken paces && cp " +
                                    ShellQuote(TestPlugin("paced")) + " acme.so");
  }

  Outcome Find(const std::string& revisions, const std::string& flags = "") const {
    return InFolder(AssayProgram() + " bisect " + revisions + BuildFlag() +
                    " -- --plugin acme.so --shape 2x8 " + flags);
  }

  static std::string Culprit(const Outcome& run) {
    const size_t at = run.text.find("is the first bad commit\n");
    return at == std::string::npos ? run.text : run.text.substr(run.text.find("step", at), 6);
  }
};

TEST_F(Bisect, FindsTheLargeSlowdownPastASmallOneAndLeavesTheTreeAlone) {
  Commit({"a 1000000", "a 1060000", "a 1060000", "broken", "a 1060000", "a 2000000", "a 2000000"});
  const std::string state = "git status --porcelain -b; git rev-parse --all HEAD; cat paces; ls";
  const std::string before = InFolder("echo edited >paces; " + state).text;
  const Outcome run = Find("HEAD~6 HEAD");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(Culprit(run), "step 5");
  EXPECT_THAT(run.text, HasSubstr("step 3  (it does not build"));
  EXPECT_EQ(InFolder(state).text, before);
}

TEST_F(Bisect, SaysWhenTheCulpritIsNotTheWholeStory) {
  Commit({"a 1000000", "a 1900000", "a 1900000", "a 1300000", "a 3000000"});
  EXPECT_THAT(Find("HEAD~4 HEAD~").text, HasSubstr("A later commit takes some of it back"));
  EXPECT_THAT(Find("HEAD~4 HEAD").text, HasSubstr("Other commits add the rest"));
  EXPECT_THAT(Find("HEAD~4 HEAD~2").text, testing::Not(HasSubstr("Its change is")));
}

TEST_F(Bisect, FindsAWrongKernelBeforeASlowOne) {
  Commit({"a 1000000 b 1000000", "a 3000000 b 1000000", "a 3000000 b -1000000",
          "a 3000000 b -1000000"});
  const Outcome run = Find("HEAD~3 HEAD");
  EXPECT_EQ(Culprit(run), "step 2");
  EXPECT_THAT(run.text, HasSubstr("fails 1 other test too"));
  EXPECT_EQ(Culprit(Find("HEAD~3 HEAD", "-k '*/a/*'")), "step 1");
  EXPECT_EQ(Culprit(Find("HEAD~3 HEAD", "--accuracy")), "step 2");
}

TEST_F(Bisect, FindsACulpritOnAMergedBranch) {
  Commit({"a 1000000", "a 1000000"});
  ASSERT_EQ(InFolder(fmt::format("git checkout -qb side HEAD~ && echo a 1200000 >paces && "
                                 "{0}commit -qam 'step 7' && {0}commit -q --allow-empty -m more && "
                                 "git checkout -q - && {0}merge -q --no-edit side",
                                 kGit))
                .status,
            0);
  EXPECT_EQ(Culprit(Find("HEAD~ HEAD")), "step 7");
}

TEST_F(Bisect, NamesNoCulpritThatItCannotShow) {
  Commit({"a 1000000", "a 1000000", "broken", "a 1200000", "a 1260000", "a 1320000", "a 1380000",
          "a 1440000"});
  for (const auto& [revisions, words] : {std::pair{"HEAD~7 HEAD~6", "is no worse"},
                                         {"HEAD~7 HEAD~4", "it is one of these 2"},
                                         {"HEAD~4 HEAD", "Not confirmed"}}) {
    const Outcome run = Find(revisions);
    EXPECT_EQ(run.status, 1) << run.text;
    EXPECT_THAT(run.text, HasSubstr(words));
  }
}

TEST_F(Bisect, RefusesWhatCannotWork) {
  EXPECT_THAT(Find("A B").text, HasSubstr("inside the git repository"));
  Commit({"broken", "a 1000000", "a 1000000"});
  for (const auto& [run, words] : {std::pair{Find("HEAD HEAD~"), "is no ancestor"},
                                   {Find("nowhere HEAD"), "nowhere is no commit"},
                                   {Find("HEAD"), "expected two revisions"},
                                   {Find("HEAD~2 HEAD"), "step 0, does not build"},
                                   {Find("HEAD~ HEAD", "--json=x"), "leave --json out"},
                                   {Find("HEAD~ HEAD", "--plugin /a.so"), "the same file"},
                                   {Find("HEAD~ HEAD", "--plugn x"), "did you mean `--plugin`"}}) {
    EXPECT_EQ(run.status, 2) << run.text;
    EXPECT_THAT(run.text, HasSubstr(words));
  }
}

TEST_F(Bisect, TheScriptComparesTwoRevisions) {
  Commit({"a 100000", "a 110000"});
  folder_.Write("paces", "a 90000");
  const std::string script = "ASSAY=" + AssayProgram() + " " +
                             ShellQuote((SourceFolder() / "tools/compare-revisions").string()) +
                             BuildFlag() + " ";
  const std::string flags = " -- --plugin acme.so --shape 2x8";
  const Outcome slower = InFolder(script + "HEAD~ HEAD" + flags);
  EXPECT_EQ(slower.status, 1) << slower.text;
  EXPECT_THAT(slower.text, HasSubstr("+10.0%"));
  const Outcome edited = InFolder(script + "HEAD~" + flags);
  EXPECT_EQ(edited.status, 0) << edited.text;
  EXPECT_THAT(edited.text, HasSubstr("-10.0%"));
  EXPECT_EQ(InFolder(script + "nowhere" + flags).status, 2);
}

}  // namespace
}  // namespace assay::test
