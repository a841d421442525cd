// Protobuf's own converter says what is right, in both directions.
#include "runner/report/json.h"

#include <gmock/gmock.h>
#include <google/protobuf/util/json_util.h>

#include <bit>
#include <cmath>
#include <random>

#include "runner/base/files/json_reader.h"
#include "runner/results/result_reader.h"

namespace assay {
namespace {

namespace pb = google::protobuf;

class RandomResults {
 public:
  proto::Results Next() {
    proto::Results results;
    Fill(results, 0);
    return results;
  }

 private:
  double Number() {
    constexpr auto kEdges =
        std::to_array<double>({0, -0.0, -3, 0.1, 1e-5, 1e-4, 1e15, 999999999999999, 0x1p53 + 2,
                               1e17, 5e-324, 1.7976931348623157e308, NAN, HUGE_VAL, -HUGE_VAL});
    if (chance_() % 3 == 0) return kEdges[chance_() % kEdges.size()];
    return chance_() % 2 == 0 ? std::bit_cast<double>(chance_())
                              : static_cast<double>(chance_() % 100000) / 100;
  }

  std::string Text() {
    constexpr auto kPieces = std::to_array<const char*>(
        {"a/b", " ", "\"", "\\", "<", ">", "&'", "\n", "\x01", "\x7f", "×", "\u2028", "😀", "NaN"});
    std::string text;
    while (chance_() % 2 == 0) text += kPieces[chance_() % kPieces.size()];
    return text;
  }

  void Set(pb::Message& message, const pb::FieldDescriptor* field, int depth) {
    using To = pb::Reflection;
    const To& to = *message.GetReflection();
    const auto set = [&](auto single, auto repeated, auto value) {
      (to.*(field->is_repeated() ? repeated : single))(&message, field, value);
    };
    if (field->message_type() != nullptr) {
      Fill(field->is_repeated() ? *to.AddMessage(&message, field)
                                : *to.MutableMessage(&message, field),
           depth + 1);
    } else if (const pb::EnumDescriptor* names = field->enum_type()) {
      set(&To::SetEnum, &To::AddEnum, names->value(chance_() % names->value_count()));
    } else if (field->type() == pb::FieldDescriptor::TYPE_STRING) {
      field->is_repeated() ? to.AddString(&message, field, Text())
                           : to.SetString(&message, field, Text());
    } else if (field->type() == pb::FieldDescriptor::TYPE_DOUBLE) {
      set(&To::SetDouble, &To::AddDouble, Number());
    } else if (field->type() == pb::FieldDescriptor::TYPE_BOOL) {
      set(&To::SetBool, &To::AddBool, true);
    } else if (field->type() == pb::FieldDescriptor::TYPE_INT32) {
      set(&To::SetInt32, &To::AddInt32, static_cast<int32_t>(chance_()));
    } else {
      set(&To::SetUInt32, &To::AddUInt32, static_cast<uint32_t>(chance_()));
    }
  }

  // Protobuf writes a map in no fixed order, so each gets at most one entry.
  void Fill(pb::Message& message, int depth) {
    const pb::Descriptor& type = *message.GetDescriptor();
    for (int i = 0; i < type.field_count() && depth < 6; ++i) {
      const pb::FieldDescriptor* field = type.field(i);
      const int most = field->is_repeated() && !field->is_map() ? 2 : 1;
      for (int count = 0; count < most && chance_() % 4 != 0; ++count) Set(message, field, depth);
    }
  }

  std::mt19937_64 chance_{1};
};

// Reads `json` both ways, and returns whether the plain reader took it.
bool ReadsAsProtobufDoes(const std::string& json) {
  proto::Results plain;
  if (!ReadPlainJson(json, plain)) return false;
  proto::Results theirs;
  EXPECT_TRUE(pb::util::JsonStringToMessage(json, &theirs).ok()) << json;
  EXPECT_EQ(plain.DebugString(), theirs.DebugString());
  return true;
}

TEST(ResultsJson, IsWhatProtobufWritesAndReads) {
  RandomResults random;
  for (int i = 0; i < 100; ++i) {
    const proto::Results results = random.Next();
    std::string json = ResultsJson(results);
    EXPECT_TRUE(ReadsAsProtobufDoes(json)) << json;
// Later versions put optional fields elsewhere.
#if GOOGLE_PROTOBUF_VERSION < 4022000
    pb::util::JsonPrintOptions options;
    options.preserve_proto_field_names = options.always_print_primitive_fields = true;
    std::string theirs;
    ASSERT_TRUE(pb::util::MessageToJsonString(results, &theirs, options).ok());
    std::erase(json, '\n');
    ASSERT_EQ(json, theirs);
#endif
  }
}

TEST(ResultsJson, HasALineForEachResultAndSortedMaps) {
  proto::Results results;
  for (int i = 0; i < 2000; ++i)
    results.add_results()->mutable_counters()->insert({{"z", 1}, {"id", 2}, {"m", 3}});
  const std::string json = ResultsJson(results);
  EXPECT_EQ(std::ranges::count(json, '\n'), 2001);
  EXPECT_THAT(json, testing::HasSubstr(R"("counters":{"id":2,"m":3,"z":1})"));
  EXPECT_TRUE(ReadsAsProtobufDoes(json));
}

TEST(PlainJson, LeavesAllThatIsUnusualToProtobuf) {
  for (const char* json : {"",
                           "1",
                           "\"a\"",
                           "[]",
                           "{} {}",
                           R"({"seed":1)",
                           R"({"seed":1,"seed":2})",
                           R"({"sed":1})",
                           R"({"seed":-1})",
                           R"({"seed":4294967296})",
                           R"({"seed":1.5})",
                           R"({"seed":"1"})",
                           R"({"seed":null})",
                           R"({"seed":[1]})",
                           R"({"seed":{}})",
                           R"({"caseSet":1})",
                           R"({"seconds":1e999})",
                           R"({"seconds":9007199254740993})",
                           R"({"seconds":"nan"})",
                           R"({"notes":"a"})",
                           R"({"notes":[["a"]]})",
                           R"({"notes":["\ud800"]})",
                           R"({"results":{}})",
                           R"({"results":[{"verdict":"pass"}]})",
                           R"({"results":[{"counters":[]}]})",
                           R"({"results":[{"counters":{"a":1,"a":2}}]})",
                           R"({"results":[{"counters":{"a":{}}}]})"}) {
    EXPECT_FALSE(ReadsAsProtobufDoes(json)) << json;
  }
}

TEST(PlainJson, AcceptsNoDamageThatProtobufRefuses) {
  constexpr std::string_view kMarks = "{}[]\",:\\-.0e \n";
  RandomResults random;
  std::mt19937_64 chance(2);
  int taken = 0;
  for (int i = 0; i < 500; ++i) {
    std::string json = ResultsJson(random.Next());
    json.replace(chance() % json.size(), chance() % 2, chance() % 2,
                 kMarks[chance() % kMarks.size()]);
    taken += ReadsAsProtobufDoes(json) ? 1 : 0;
  }
  EXPECT_THAT(taken, testing::AllOf(testing::Gt(50), testing::Lt(450)));
}

TEST(ResultFile, MayHaveLaterFieldsAndOtherSpellings) {
  const proto::Results results = ParseResults(
      R"({"environments":[{}],"results":[{"id":"a","later":[1]}],"schemaVersion":"1"})", "f");
  ASSERT_EQ(results.results_size(), 1);
  EXPECT_EQ(results.results(0).id(), "a");
}

}  // namespace
}  // namespace assay
