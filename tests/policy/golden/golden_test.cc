#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <locale>
#include <random>
#include <thread>

#include "runner/policy/golden/golden_compare.h"
#include "runner/policy/golden/golden_update.h"
#include "tests/support/facts.h"
#include "tests/support/paths.h"
#include "tests/support/refusal.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using test::Contents;
using test::Measured;
using test::Refusal;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kId = "gelu/acme/f32/8";
constexpr const char* kUnchanged = "Goldens: nothing changed.\n";

proto::Result WithLevel(double level, const std::string& bits = "bits") {
  proto::Result result = Measured(kId);
  result.mutable_accuracy()->mutable_outputs(0)->set_error_level(level);
  result.mutable_accuracy()->set_output_hash(bits);
  return result;
}

class Goldens : public testing::Test {
 public:
  std::string Update(const std::vector<proto::Result>& results,
                     const proto::Environment& environment = test::H100()) const {
    proto::Results run;
    *run.add_environments() = environment;
    for (const proto::Result& result : results) *run.add_results() = result;
    return DescribeChanges(UpdateGoldens(target, {&run, 1}));
  }

  std::map<std::string, std::string> Files() const {
    std::map<std::string, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
      if (entry.is_regular_file()) files[entry.path()] = Contents(entry.path());
    }
    return files;
  }

  test::TempFolder folder;
  GoldenTarget target = {{folder / "low", folder / "top"}};
  std::string kernel_file = folder / "top/cuda/sm_90/acme/gelu.txtpb";
};

TEST_F(Goldens, RecordsOnlyWhatPassedInSortedLines) {
  proto::Result listed = Measured("gelu/acme/f32/7", proto::FLAKY);
  listed.add_entries("flaky list:1");
  EXPECT_THAT(Update({WithLevel(0.4142), listed, Measured("gelu/acme/f32/1", proto::FAIL),
                      Measured("gelu/acme/f32/2", proto::FLAKY),
                      Measured("gelu/acme/f32/4", proto::SKIP, proto::DECLINED)}),
              EndsWith("4 added and 0 changed in 2 files; left out 2 tests that did not pass.\n"));
  EXPECT_EQ(Contents(kernel_file), R"(# Written by assay --update-goldens.
version: 1
libraries: "cuda 12.10, cudnn 9.1.0"
test { id: "f32/7" error: 1 }
test { id: "f32/8" error: 0.41 bits: "bits" }
)");
  EXPECT_THAT(Contents(folder / "top/cases/gelu.txtpb"),
              EndsWith("reference { id: \"f32/8\" inputs: \"in\" values: [1.5, -200] }\n"));
  EXPECT_EQ(Files().size(), 2);
}

TEST_F(Goldens, DriftNewLibrariesAndUnselectedTestsChangeNoByte) {
  Update({WithLevel(1), Measured("gelu/acme/f32/9")});
  const auto before = Files();
  proto::Result drifted = WithLevel(2.4);
  drifted.mutable_accuracy()->mutable_reference()->set_values(0, 1.501);
  proto::Environment upgraded = test::H100();
  (*upgraded.mutable_versions())["cuda"] = "14.0";
  EXPECT_EQ(Update({drifted, Measured("gelu/acme/f32/9", proto::SKIP, proto::LISTED)}, upgraded),
            kUnchanged);
  EXPECT_EQ(Files(), before);
}

TEST_F(Goldens, SaysWhatChangedAndDoesNotLetTheErrorCreep) {
  Update({WithLevel(1), Measured("gelu/acme/f32/9")});
  EXPECT_THAT(Update({WithLevel(2.4, "other")}), HasSubstr("  f32/8: new bits\n"));
  EXPECT_THAT(Update({WithLevel(4, "other")}), HasSubstr("  f32/8: error 1 -> 4\n"));
  EXPECT_THAT(Update({WithLevel(1, "other")}), HasSubstr("  f32/8: error 4 -> 1\n"));
  proto::Result changed = Measured(kId);
  changed.mutable_accuracy()->mutable_reference()->set_values(0, 3);
  EXPECT_THAT(Update({changed}), HasSubstr("  f32/8: new reference values\n"));
  changed.mutable_accuracy()->mutable_reference()->set_op_version(2);
  EXPECT_THAT(Update({changed}), HasSubstr("  f32/8: op version 1 -> 2\n"));
  EXPECT_THAT(Update({Measured(kId, proto::SKIP, proto::DECLINED)}), HasSubstr("now declined"));
  EXPECT_THAT(Contents(kernel_file), AllOf(Not(HasSubstr("f32/8")), HasSubstr("f32/9")));
}

TEST_F(Goldens, TheTopFolderGetsOnlyWhatIsNew) {
  const GoldenTarget both = std::exchange(target, {{folder / "low"}});
  Update({Measured(kId)});
  const auto low = Files();
  target = both;
  EXPECT_EQ(Update({Measured(kId)}), kUnchanged);
  const proto::Result declined = Measured(kId, proto::SKIP, proto::DECLINED);
  Update({declined, Measured("gelu/mine/f32/8")});
  EXPECT_FALSE(fs::exists(folder / "top/cases"));
  EXPECT_THAT(CompareGoldens(GoldenStore(both.folders), test::H100(), declined, true), IsEmpty());
  EXPECT_EQ(Update({declined}), kUnchanged);
  EXPECT_THAT(Files(), testing::IsSupersetOf(low));
}

TEST_F(Goldens, AUsersKernelOrOpDoesNotInheritThoseOfABuiltInNamesake) {
  const GoldenTarget both = std::exchange(target, {{folder / "low"}});
  Update({Measured(kId)});
  target = both;
  const auto difference = [&](const proto::Result& result) {
    const auto found = CompareGoldens(GoldenStore(both.folders), test::H100(), result, true);
    return found.empty() ? proto::NONE : found[0].cause;
  };
  proto::Result mine = WithLevel(9);
  EXPECT_EQ(difference(mine), proto::ERROR_GREW);
  mine.set_from_user(true);
  EXPECT_EQ(difference(mine), proto::NO_GOLDEN);
  mine.mutable_accuracy()->mutable_reference()->set_input_hash("other");
  EXPECT_EQ(difference(mine), proto::INPUTS_CHANGED);
  mine.set_user_op(true);
  EXPECT_EQ(difference(mine), proto::NO_GOLDEN);
  EXPECT_THAT(Update({mine}), HasSubstr("2 added and 0 changed"));
  EXPECT_EQ(difference(mine), proto::NONE);
}

TEST_F(Goldens, BuiltInOnesDoNotHoldALibraryToAnotherVersionsErrors) {
  proto::Result result = Measured("gelu/cudnn/f32/8");
  result.set_kernel("cudnn");
  const GoldenTarget both = std::exchange(target, {{folder / "low"}});
  Update({result});
  target = both;
  const auto regresses = [&](double level, const proto::Environment& environment) {
    result.mutable_accuracy()->mutable_outputs(0)->set_error_level(level);
    return !CompareGoldens(GoldenStore(both.folders), environment, result, true).empty();
  };
  proto::Environment upgraded = test::H100();
  (*upgraded.mutable_versions())["cudnn"] = "10.0.0";
  EXPECT_TRUE(regresses(9, test::H100()));
  EXPECT_FALSE(regresses(9, upgraded));
  Update({result});
  EXPECT_TRUE(regresses(90, upgraded));
}

TEST_F(Goldens, TheLocaleChangesNoByte) {
  struct DecimalComma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  const std::locale usual = std::locale::global(std::locale(std::locale(), new DecimalComma));
  Update({WithLevel(0.25)});
  const std::string again = Update({WithLevel(0.25)});
  std::locale::global(usual);
  EXPECT_THAT(Contents(kernel_file), HasSubstr("error: 0.25 "));
  EXPECT_EQ(again, kUnchanged);
}

TEST_F(Goldens, AProjectCanLeaveOutHashesForCpus) {
  target.cpu_output_hashes = false;
  Update({Measured(kId)}, test::Avx2Cpu());
  Update({Measured(kId)});
  EXPECT_THAT(Contents(folder / "top/cpu/x86_64-avx2/acme/gelu.txtpb"), EndsWith("error: 1 }\n"));
  EXPECT_THAT(Contents(kernel_file), HasSubstr("bits"));
}

TEST_F(Goldens, NamesStayInsideTheFolder) {
  proto::Environment odd = test::H100();
  odd.set_architecture("../..");
  EXPECT_EQ(KernelKey("../a b/f32/8", odd).file, "cuda/%2E.%2F../a%20b/%2E..txtpb");
}

TEST_F(Goldens, ADamagedFileStopsTheUpdateAndIsKept) {
  folder.Write("top/cuda/sm_90/acme/gelu.txtpb",
               "test { id: 'a' }\ntest { id: 'a' }\ntest { id: 'a' error: 1 }");
  const auto before = Files();
  EXPECT_THAT(Refusal([&] { Update({Measured(kId)}); }),
              HasSubstr("gelu.txtpb:3: `a` has another record on line 1"));
  EXPECT_EQ(Files(), before);
}

// Writes beyond this size fail, as they do on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit = {bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit old_ = {};
  void (*handler_)(int);
};

TEST_F(Goldens, AFullDiskChangesNoFile) {
  Update({Measured(kId)});
  const auto before = Files();
  // The file of cases fits, and the kernel's, which comes second, does not.
  proto::Result large = Measured("gelu/acme/f32/9");
  large.mutable_accuracy()->set_output_hash(std::string(1000, 'x'));
  const std::string refusal = Refusal([&] {
    const FileSizeLimit limit(500);
    Update({large});
  });
  EXPECT_THAT(refusal, HasSubstr("acme/gelu.txtpb: File too large; raise the limit"));
  EXPECT_EQ(Files(), before);
}

TEST_F(Goldens, UpdatesAtOnceLoseNothing) {
  {
    std::vector<std::jthread> writers;
    writers.reserve(4);
    for (int writer = 0; writer < 4; ++writer) {
      writers.emplace_back([this, writer] {
        for (int i = 0; i < 10; ++i) Update({Measured(kId + std::to_string(10 * writer + i))});
      });
    }
  }
  EXPECT_EQ(ReadGoldens(kernel_file).tests.size(), 40);
  EXPECT_EQ(ReadGoldens(folder / "top/cases/gelu.txtpb").references.size(), 40);
  EXPECT_EQ(Files().size(), 2);
}

proto::Result RandomResult(std::mt19937& random, int index) {
  const auto number = [&](int exponents) {
    return std::ldexp(random(), static_cast<int>(random() % exponents) - exponents / 2 - 32);
  };
  const std::vector<std::string> names = {"8x9", "a=\"b\"", "é\\n", "#{'"};
  proto::Result result = Measured("op" + std::to_string(random() % 2) + "/acme/f32/" +
                                  names[random() % names.size()] + std::to_string(index));
  proto::Accuracy& accuracy = *result.mutable_accuracy();
  proto::ReferenceDigest& digest = *accuracy.mutable_reference();
  digest.set_op_version(static_cast<int>(random() % 3));
  for (unsigned i = random() % 4; i > 0; --i) {
    digest.add_values(random() % 2 == 0 ? number(2000) : -number(20));
    digest.add_limits(1e-5 * std::abs(*digest.values().rbegin()));
    proto::OutputAccuracy& output = *accuracy.add_outputs();
    if (random() % 3 != 0) output.set_error_level(number(30));
  }
  accuracy.set_output_hash(random() % 2 == 0 ? "" : std::to_string(random()));
  return result;
}

TEST_F(Goldens, RandomResultsRoundTripInAnyOrder) {
  std::mt19937 random(1);
  std::vector<proto::Result> results(1000);
  for (int i = 0; i < 1000; ++i) results[i] = RandomResult(random, i);
  Update(results);
  const GoldenStore store(target.folders);
  for (proto::Result result : results) {
    ASSERT_THAT(CompareGoldens(store, test::H100(), result, true), IsEmpty()) << result.id();
    proto::ReferenceDigest& digest = *result.mutable_accuracy()->mutable_reference();
    const int moved = static_cast<int>(random() % digest.values_size());
    digest.set_values(moved, digest.values(moved) + 2 * digest.limits(moved));
    ASSERT_EQ(CompareGoldens(store, test::H100(), result, true).at(0).cause,
              proto::REFERENCE_CHANGED);
  }
  EXPECT_EQ(Update(results), kUnchanged);

  const auto whole = Files();
  fs::remove_all(folder / "top");
  std::ranges::shuffle(results, random);
  Update({results.begin(), results.begin() + 600});
  Update({results.begin() + 400, results.end()});
  EXPECT_EQ(Files(), whole);
}

TEST_F(Goldens, ServeEveryCpuButKeepBitsAndLostTestsToTheirOwn) {
  const auto cpu = [](const char* architecture) {
    proto::Environment environment;
    environment.set_device("cpu");
    environment.set_architecture(architecture);
    return environment;
  };
  const auto causes = [&](const proto::Result& result, const char* architecture) {
    std::vector<proto::Cause> found;
    for (const GoldenDifference& difference :
         CompareGoldens(GoldenStore(target.folders), cpu(architecture), result, true))
      found.push_back(difference.cause);
    return found;
  };
  using testing::ElementsAre;
  Update({WithLevel(1)}, cpu("x86_64-avx2"));
  EXPECT_THAT(causes(WithLevel(1, "other"), "x86_64-avx512"), IsEmpty());
  EXPECT_THAT(causes(WithLevel(1, "other"), "x86_64-avx2"), ElementsAre(proto::BITS_CHANGED));
  EXPECT_THAT(causes(WithLevel(9), "x86_64-avx512"), ElementsAre(proto::ERROR_GREW));
  for (const proto::Cause lost : {proto::DECLINED, proto::UNAVAILABLE}) {
    EXPECT_THAT(causes(Measured(kId, proto::SKIP, lost), "x86_64-avx512"), IsEmpty());
    EXPECT_THAT(causes(Measured(kId, proto::SKIP, lost), "x86_64-avx2"), ElementsAre(lost));
  }
  Update({WithLevel(9)}, cpu("x86_64-avx512"));
  EXPECT_THAT(causes(WithLevel(9), "x86_64-avx2"), ElementsAre(proto::ERROR_GREW));
  EXPECT_THAT(causes(WithLevel(9), "aarch64"), IsEmpty());
}

}  // namespace
}  // namespace assay
