// What users kept from the first release still works. docs/formats.md says what is stored here.
#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <iomanip>
#include <sstream>
#include <string>
#include <vector>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

namespace fs = std::filesystem;
using google::protobuf::Value;
using testing::HasSubstr;
using testing::StartsWith;

// The tests of the stored accuracy runs.
constexpr const char* kTests = " --accuracy -k 'shift/*' -k 'relu/acme*/64x72' ";

fs::path Stored(const std::string& name) { return SourceFolder() / "tests/release" / name; }

std::vector<std::string> Lines(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

// A copy of the stored project, with its plugins built from the release's headers.
class ReleasedProject : public TempFolder {
 public:
  ReleasedProject() {
    fs::copy(Stored("project"), path(), fs::copy_options::recursive);
    fs::copy(TestPlugin("acme_released"), path() / "acme.so");
    fs::copy(TestPlugin("acme_worse"), path() / "worse.so");
  }

  Outcome Run(const std::string& arguments) const {
    std::ostringstream command;
    command << "cd " << std::quoted(path().string()) << " && " << AssayProgram() << " "
            << arguments;
    return Shell(command.str());
  }

  // Also gives the results.
  Outcome Check(const std::string& arguments) const {
    return Run(arguments + " --json \"$OLDPWD/results.json\"");
  }

  // The kernels give the same bits everywhere, so their goldens hold for this CPU too.
  void AdoptKernelGoldens() const {
    const std::string architecture = Check(kTests).results.environments().at(0).architecture();
    fs::rename(path() / "recorded/cpu/x86_64-avx2", path() / "recorded/cpu" / architecture);
  }
};

// It uses no schema, so that a field which has been renamed or dropped is seen.
Value ReadJson(const fs::path& file) {
  Value value;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(Contents(file), &value).ok()) << file;
  return value;
}

const Value& Field(const Value& object, const std::string& name) {
  return object.struct_value().fields().at(name);
}

// Expects each field of `released` in `today`, with the same value. New fields are allowed.
void ExpectKept(const Value& released, const Value& today, const std::string& place) {
  if (released.has_struct_value() && today.has_struct_value()) {
    for (const auto& [name, value] : released.struct_value().fields()) {
      ASSERT_TRUE(today.struct_value().fields().contains(name)) << place << " lacks " << name;
      ExpectKept(value, Field(today, name), place + "." + name);
    }
  } else if (released.has_list_value() && today.has_list_value()) {
    ASSERT_EQ(released.list_value().values_size(), today.list_value().values_size()) << place;
    for (int i = 0; i < released.list_value().values_size(); ++i) {
      ExpectKept(released.list_value().values(i), today.list_value().values(i),
                 place + "[" + std::to_string(i) + "]");
    }
  } else {
    EXPECT_EQ(released.DebugString(), today.DebugString()) << place;
  }
}

// For each test, what neither the machine nor the wording of a message can change.
std::vector<std::string> Verdicts(const proto::Results& run) {
  std::vector<std::string> lines;
  for (const proto::Result& result : run.results()) {
    std::string line = result.id() + " " + proto::Verdict_Name(result.verdict()) + " " +
                       proto::Cause_Name(result.cause()) + (result.fails_run() ? " fails " : " ") +
                       proto::Accuracy::Golden_Name(result.accuracy().golden()) + " " +
                       result.accuracy().reference().input_hash();
    if (result.verdict() != proto::FLAKY) line += " " + result.accuracy().output_hash();
    for (const std::string& entry : result.entries()) line += " " + entry;
    lines.push_back(line);
  }
  return lines;
}

void ExpectVerdictsOf(const std::string& file, const Outcome& run) {
  proto::Results released;
  const std::string json = Contents(Stored("project/results/" + file));
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &released).ok());
  EXPECT_THAT(Verdicts(run.results), testing::UnorderedElementsAreArray(Verdicts(released)))
      << run.text;
  EXPECT_EQ(run.results.fingerprint(), released.fingerprint());
}

TEST(Release, APluginThatSharesNoHeaderStillPasses) {
  const Outcome run = Assay(Checking("abi_1"));
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_EQ(run.Only("*/4x128").verdict(), proto::PASS);
}

TEST(Release, ItsProjectGivesTheSameVerdictsAndHashes) {
  const ReleasedProject project;
  project.AdoptKernelGoldens();
  const Outcome good = project.Check(kTests);
  EXPECT_EQ(good.status, 0);
  ExpectVerdictsOf("good.json", good);
  const Outcome worse = project.Check(kTests + std::string("--plugin worse.so"));
  EXPECT_EQ(worse.status, 1);
  ExpectVerdictsOf("worse.json", worse);
}

TEST(Release, ItsPluginsSourceWorksWithTodaysHeaders) {
  const ReleasedProject project;
  project.AdoptKernelGoldens();
  fs::copy(TestPlugin("acme"), project / "acme.so", fs::copy_options::overwrite_existing);
  ExpectVerdictsOf("good.json", project.Check(kTests));
}

TEST(Release, ItsGoldensAreWrittenAgainByteForByte) {
  const ReleasedProject project;
  project.AdoptKernelGoldens();
  EXPECT_EQ(project.Run(kTests + std::string("--goldens new --update-goldens")).status, 0);
  int files = 0;
  for (const auto& file : fs::recursive_directory_iterator(project / "recorded")) {
    if (!file.is_regular_file()) continue;
    const fs::path name = file.path().lexically_relative(project / "recorded");
    EXPECT_EQ(Contents(project.path() / "new" / name), Contents(file)) << name;
    ++files;
  }
  EXPECT_EQ(files, 6);
}

// The kernel sleeps for longer than either entry allows on any machine.
TEST(Release, ItsSpeedEntriesStillGate) {
  const Outcome run = ReleasedProject().Check(
      "--performance -k 'relu/acme.slow/*' --shape 2x8 --shape 4x8 --threads 1");
  EXPECT_EQ(run.status, 1) << run.text;
  EXPECT_EQ(run.Only("*/2x8").verdict(), proto::REGRESSION) << run.text;
  EXPECT_THAT(run.Only("*/2x8").entries(), testing::Contains("speedup lists/acme.txtpb:11"));
  EXPECT_EQ(run.Only("*/4x8").verdict(), proto::REGRESSION) << run.text;
  EXPECT_THAT(run.Only("*/4x8").entries(), testing::Contains("time_limit lists/acme.txtpb:12"));
}

TEST(Release, EveryFieldOfItsResultsSurvivesAReport) {
  const ReleasedProject project;
  for (const auto& [name, status] : {std::pair{"good", 0},
                                     {"worse", 1},
                                     {"timed", 0},
                                     {"slower", 1},
                                     {"model", 1},
                                     {"shard-1", 1}}) {
    const std::string file = "results/" + std::string(name) + ".json";
    EXPECT_EQ(project.Run("report " + file + " --json today.json").status, status) << file;
    ExpectKept(ReadJson(project / file), ReadJson(project / "today.json"), name);
  }
}

TEST(Release, ItsShardsMergeIntoTheWholeRun) {
  const ReleasedProject project;
  EXPECT_EQ(project.Run("merge results/shard-*.json --json today.json").status, 1);
  const Value whole = ReadJson(project / "results/worse.json");
  const Value merged = ReadJson(project / "today.json");
  for (const char* name : {"environments", "results", "planned", "fingerprint"}) {
    ExpectKept(Field(whole, name), Field(merged, name), name);
  }
}

TEST(Release, ItsResultsCompareAsTheyDid) {
  const ReleasedProject project;
  const Outcome run = project.Run("compare results/good.json results/worse.json --csv today.csv");
  EXPECT_THAT(run.text, HasSubstr("fingerprint 361fa9be7d86b36b"));
  const std::vector<std::string> released = Lines(Contents(project / "results/compared.csv"));
  const std::vector<std::string> today = Lines(Contents(project / "today.csv"));
  ASSERT_EQ(today.size(), released.size());
  // Later releases may add columns at the end.
  for (size_t i = 0; i < today.size(); ++i) {
    EXPECT_THAT(today[i], StartsWith(released[i].substr(0, released[i].find('\r'))));
  }
}

TEST(Release, EachOfItsCommandLinesEndsWithTheSameStatus) {
  const std::vector<std::string> lines = Lines(Contents(Stored("commands.txt")));
  ASSERT_FALSE(lines.empty());
  for (const std::string& line : lines) {
    if (line.starts_with('#')) continue;
    const Outcome run = ReleasedProject().Run(line.substr(2));
    EXPECT_EQ(run.status, line[0] - '0') << line << "\n" << run.text;
    // A lost flag gives status 2, as some of the lines do anyway.
    EXPECT_THAT(run.text, testing::Not(HasSubstr("unknown argument"))) << line;
  }
}

}  // namespace
}  // namespace assay::test
