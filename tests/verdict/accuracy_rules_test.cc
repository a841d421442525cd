#include "runner/verdict/accuracy_rules.h"

#include <gmock/gmock.h>

#include "runner/verdict/findings.h"
#include "tests/support/facts.h"
#include "tests/support/paths.h"
#include "tests/support/refusal.h"

namespace assay {
namespace {

using test::Measured;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

constexpr const char* kId = "gelu/acme/f32/8";

class PolicyTest : public testing::Test {
 public:
  PolicyTest() {
    options.skiplist_folders = {folder / "lists"};
    options.golden_folders = {folder / "built-in", folder / "goldens"};
    options.today = "2027-03-01";
  }

  void List(const std::string& kind, const std::string& fields = "") const {
    folder.Write("lists/" + kind, kind + " { test: 'gelu/*' reason: 'why' " + fields + " }");
  }

  void Goldens(const std::string& kernel = "error: 1 bits: 'bits'") const {
    folder.Write("built-in/cases/gelu.txtpb",
                 "reference { id: 'f32/8' inputs: 'in' values: [1.505, -200] }");
    folder.Write("goldens/cuda/sm_90/acme/gelu.txtpb",
                 "libraries: 'cudnn 8' test { id: 'f32/8' " + kernel + " }");
  }

  // The verdict and cause, with "!" if it fails the run.
  std::string Judge(const proto::Result& measured) {
    const Policy policy(options);
    result = measured;
    JudgeAccuracy(policy, test::H100(), result);
    if (options.fail_inconclusive) FailInconclusive(result);
    return proto::Verdict_Name(result.verdict()) +
           (result.cause() == proto::NONE ? "" : " " + proto::Cause_Name(result.cause())) +
           (result.fails_run() ? "!" : "");
  }
  std::string Judge(proto::Verdict verdict = proto::PASS, proto::Cause cause = proto::NONE) {
    return Judge(Measured(kId, verdict, cause));
  }

  test::TempFolder folder;
  PolicyOptions options;
  proto::Result result;
};

proto::Result Timed(proto::Result result, proto::Verdict verdict, proto::Cause cause) {
  AddFinding(MakeFinding(proto::Finding::TIME_LIMIT, verdict, cause, ""), result);
  return result;
}

proto::Result WithErrorLevel(double level) {
  proto::Result result = Measured(kId);
  result.mutable_accuracy()->mutable_outputs(0)->set_error_level(level);
  return result;
}

TEST_F(PolicyTest, WithoutFilesTheMeasuredVerdictStands) {
  EXPECT_EQ(Judge(), "PASS");
  EXPECT_EQ(result.accuracy().golden(), proto::Accuracy::MISSING);
  EXPECT_EQ(Judge(proto::FAIL, proto::CRASH), "FAIL CRASH!");
  EXPECT_EQ(result.message(), "as measured");
  EXPECT_EQ(Judge(proto::FLAKY, proto::NONDETERMINISTIC), "FLAKY NONDETERMINISTIC!");
  EXPECT_EQ(Judge(proto::SKIP, proto::DECLINED), "SKIP DECLINED");
  const proto::Result noisy = Timed(Measured(kId), proto::INCONCLUSIVE, proto::NONE);
  EXPECT_EQ(Judge(noisy), "INCONCLUSIVE");
  options.fail_inconclusive = true;
  EXPECT_EQ(Judge(noisy), "INCONCLUSIVE!");
}

TEST_F(PolicyTest, DeclaredDifferingBitsAreShownAndFailNothing) {
  proto::Result declared = Measured(kId);
  declared.mutable_accuracy()->mutable_outputs(0)->set_may_differ(true);
  EXPECT_EQ(Judge(declared), "PASS");
  declared.mutable_accuracy()->mutable_outputs(0)->set_differing(3);
  EXPECT_EQ(Judge(declared), "FLAKY NONDETERMINISTIC");
}

TEST_F(PolicyTest, AnXfailCoversItsCauseOnly) {
  List("xfail");
  EXPECT_EQ(Judge(proto::FAIL, proto::MISMATCH), "XFAIL MISMATCH");
  EXPECT_EQ(Judge(proto::FAIL, proto::CRASH), "FAIL CRASH!");
  EXPECT_THAT(result.notes(), ElementsAre(EndsWith("xfail:1 does not cover CRASH")));
  EXPECT_EQ(Judge(proto::FAIL, proto::INTERMITTENT), "FAIL INTERMITTENT!");
  EXPECT_EQ(Judge(), "XPASS!");
  EXPECT_EQ(Judge(proto::SKIP, proto::UNAVAILABLE), "SKIP UNAVAILABLE");
  List("xfail", "cause: [CRASH, TIMEOUT]");
  EXPECT_EQ(Judge(proto::FAIL, proto::TIMEOUT), "XFAIL TIMEOUT");
  EXPECT_EQ(Judge(proto::FAIL, proto::MISMATCH), "FAIL MISMATCH!");
}

TEST_F(PolicyTest, AQuarantineLastsThroughItsLastDay) {
  List("xfail", "cause: MISMATCH strict: false expires: '2027-03-01'");
  EXPECT_EQ(Judge(), "PASS");
  EXPECT_EQ(Judge(proto::FAIL, proto::MISMATCH), "XFAIL MISMATCH");
  EXPECT_EQ(Judge(proto::FAIL, proto::INTERMITTENT), "XFAIL INTERMITTENT");
  EXPECT_EQ(Judge(proto::FAIL, proto::CRASH), "FAIL CRASH!");
  EXPECT_THAT(Policy(options).Notes(), ElementsAre());
  options.today = "2027-03-02";
  EXPECT_EQ(Judge(proto::FAIL, proto::MISMATCH), "FAIL MISMATCH!");
  EXPECT_THAT(Policy(options).Notes(), ElementsAre(HasSubstr("expired on 2027-03-01")));
}

TEST_F(PolicyTest, AFlakyEntryExcusesBitsAndNothingElse) {
  List("flaky");
  const proto::Result flake = Measured(kId, proto::FLAKY, proto::NONDETERMINISTIC);
  EXPECT_EQ(Judge(flake), "FLAKY NONDETERMINISTIC");
  EXPECT_EQ(Judge(proto::FAIL, proto::MISMATCH), "FAIL MISMATCH!");
  EXPECT_EQ(Judge(Timed(flake, proto::REGRESSION, proto::SLOWER)), "REGRESSION SLOWER!");
  EXPECT_EQ(result.accuracy().verdict(), proto::FLAKY);
  Goldens("error: 0.1");
  EXPECT_EQ(Judge(flake), "REGRESSION ERROR_GREW!");
  Goldens("bits: 'other'");
  options.bitwise = true;
  EXPECT_EQ(Judge(), "PASS");
}

TEST_F(PolicyTest, NoSkipRunsEverythingAndKeepsOtherEntries) {
  List("skip");
  List("tolerance", "scale: 4 atol: 1e-3");
  EXPECT_EQ(Policy(options).Find(kId, test::H100()).skip_reason, "why");
  options.no_skip = true;
  const Listing listing = Policy(options).Find(kId, test::H100());
  EXPECT_FALSE(listing.skip_reason);
  EXPECT_EQ(listing.tolerance.scale(), 4);
  EXPECT_EQ(listing.tolerance.atol(), 1e-3);
  EXPECT_THAT(listing.entries, ElementsAre("tolerance " + folder / "lists/tolerance:1"));
}

TEST_F(PolicyTest, SaysWhichPartOfAGoldenChanged) {
  Goldens();
  EXPECT_EQ(Judge(WithErrorLevel(2.5)), "PASS");
  EXPECT_EQ(result.accuracy().golden(), proto::Accuracy::SAME);
  EXPECT_EQ(Judge(WithErrorLevel(2.6)), "REGRESSION ERROR_GREW!");
  EXPECT_THAT(result.message(), HasSubstr("from 1 to 2.6"));
  EXPECT_THAT(result.message(), HasSubstr("recorded with cudnn 8; now cuda 12.10, cudnn 9.1.0"));
  EXPECT_EQ(Judge(proto::SKIP, proto::DECLINED), "REGRESSION DECLINED!");
  EXPECT_EQ(Judge(proto::SKIP, proto::LISTED), "SKIP LISTED");

  proto::Result changed = Measured(kId);
  changed.mutable_accuracy()->set_output_hash("other");
  EXPECT_EQ(Judge(changed), "PASS");
  EXPECT_EQ(result.accuracy().golden(), proto::Accuracy::OTHER_BITS);
  EXPECT_THAT(result.notes(), ElementsAre(HasSubstr("bits are not those of the golden")));
  options.bitwise = true;
  EXPECT_EQ(Judge(changed), "REGRESSION BITS_CHANGED!");
  changed.mutable_accuracy()->mutable_reference()->set_values(1, -200.02);
  EXPECT_EQ(Judge(changed), "FAIL REFERENCE_CHANGED!");
  changed.mutable_accuracy()->mutable_reference()->set_input_hash("other");
  EXPECT_EQ(Judge(changed), "FAIL INPUTS_CHANGED!");
  options.update_goldens = true;
  EXPECT_EQ(Judge(changed), "PASS");
  EXPECT_EQ(Judge(proto::FAIL, proto::MISMATCH), "FAIL MISMATCH!");
}

TEST_F(PolicyTest, AnXfailDoesNotHideAChangedReference) {
  Goldens();
  List("xfail");
  proto::Result wrong = Measured(kId, proto::FAIL, proto::MISMATCH);
  wrong.mutable_accuracy()->mutable_reference()->set_values(0, 7);
  EXPECT_EQ(Judge(wrong), "FAIL REFERENCE_CHANGED!");
}

TEST_F(PolicyTest, GoldensOfAnotherOpVersionOrSeedAreNotCompared) {
  Goldens();
  proto::Result changed = WithErrorLevel(9);
  changed.mutable_accuracy()->mutable_reference()->set_input_hash("other");
  options.seed = 5;
  EXPECT_EQ(Judge(changed), "PASS");
  EXPECT_EQ(result.accuracy().golden(), proto::Accuracy::NOT_COMPARED);
  options.require_goldens = true;
  EXPECT_THAT(test::Refusal([&] { Judge(); }), HasSubstr("leave out --seed"));
  options.seed = 0;
  EXPECT_EQ(Judge(), "PASS");
  changed.mutable_accuracy()->mutable_reference()->set_op_version(2);
  EXPECT_EQ(Judge(changed), "FAIL NO_GOLDEN!");
}

TEST_F(PolicyTest, FindsADamagedGoldenOnlyWhereItIsNeeded) {
  folder.Write("goldens/cuda/sm_90/acme/gelu.txtpb", "\n=======\n");
  const Policy policy(options);
  policy.golden_store().Load("gelu/other/f32/8", test::H100());
  EXPECT_THAT(test::Refusal([&] { policy.golden_store().Load(kId, test::H100()); }),
              HasSubstr("gelu.txtpb:2: found the merge-conflict marker"));
}

}  // namespace
}  // namespace assay
