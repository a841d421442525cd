#include "runner/results/result_file.h"

#include <gmock/gmock.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <bit>
#include <cmath>
#include <random>

#include "runner/base/text.h"
#include "tests/support/refusal.h"

namespace assay {
namespace {

namespace pb = google::protobuf;
using testing::HasSubstr;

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
        {"a/b", " ", "\"", "\\", "<", ">", "&'", "\n", "\x01", "\x7f", "×", "\u2028", "😀", "NaN",
         "}]", R"(,{"id":)", R"("results":[)"});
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

  // A map gets at most one entry, so that no key is there twice.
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

TEST(ResultFile, HoldsEveryFieldOfAnyResults) {
  RandomResults random;
  pb::util::DefaultFieldComparator values;
  values.set_treat_nan_as_equal(true);
  std::string difference;
  pb::util::MessageDifferencer differencer;
  differencer.set_field_comparator(&values);
  // Protobuf writes -0 as 0, which then reads as a field that is not set.
  differencer.set_message_field_comparison(pb::util::MessageDifferencer::EQUIVALENT);
  differencer.ReportDifferencesToString(&difference);
  for (int i = 0; i < 100; ++i) {
    const proto::Results results = random.Next();
    const std::string json = ResultsJson(results);
    proto::Results read;
    ASSERT_TRUE(pb::util::JsonStringToMessage(json, &read).ok()) << json;
    ASSERT_TRUE(differencer.Compare(results, read)) << difference;
  }
}

TEST(ResultFile, SpellsValuesAsTheDocsPromise) {
  proto::Results results;
  proto::Timing& timing = *results.add_results()->mutable_timing();
  for (const double ns : {double{NAN}, HUGE_VAL, -HUGE_VAL, 0.1, 68719476736.0}) {
    timing.add_samples_ns(ns);
  }
  timing.set_speedup(0);
  const std::string json = ResultsJson(results);
  for (const char* present :
       {R"("samples_ns":["NaN","Infinity","-Infinity",0.1,68719476736])", R"("speedup":0)",
        R"("fails_run":false)", R"("message":"")", R"("cause":"NONE")", R"("median_ns":0)",
        R"("environment":0)", R"("notes":[])", R"("counters":{})"}) {
    EXPECT_THAT(json, HasSubstr(present));
  }
  for (const char* absent : {"\"ratio\"", "\"accuracy\"", "\"baseline\"", "null"}) {
    EXPECT_THAT(json, testing::Not(HasSubstr(absent)));
  }
}

TEST(ResultFile, HasALineForEachResultAndSortedMaps) {
  proto::Results results;
  for (int i = 0; i < 1234; ++i) {
    results.add_results()->mutable_counters()->insert({{"z", 1}, {"id", 2}, {"m", 3}});
  }
  for (int i = 0; i < 2; ++i) *results.mutable_baseline()->add_results() = results.results(0);
  const std::vector<std::string> lines = Split(Trim(ResultsJson(results)), '\n');
  ASSERT_EQ(lines.size(), 1 + 1234 + 2);
  for (size_t i = 1; i < lines.size(); ++i) {
    ASSERT_THAT(lines[i], testing::StartsWith(R"({"id":"",)"));
    ASSERT_THAT(lines[i], HasSubstr(R"("counters":{"id":2,"m":3,"z":1})"));
  }
}

TEST(ResultFile, IsWrittenEvenIfTextIsNotUtf8) {
  proto::Results results;
  results.add_notes("caf\xE9!");
  (*results.add_environments()->mutable_versions())["k\xFF"] = "v\xFF";
  results.add_results()->set_message("m\xFF");
  const std::string json = ResultsJson(results);
  for (const char* part : {"\"caf\uFFFD!\"", "\"k\uFFFD\":\"v\uFFFD\"", "\"m\uFFFD\""}) {
    EXPECT_THAT(json, HasSubstr(part));
  }
}

TEST(ResultFile, IsRefusedByNameWhenDamaged) {
  for (const std::string rest :
       {R"("seed":1)", R"("seed":-1})", R"("seed":4294967296})", R"("seed":1.5})", R"("seed":{}})",
        R"("seconds":1e999})", R"("results":[{"counters":{"a":{}}}]})", R"("seed":1} {})"}) {
    EXPECT_THAT(test::Refusal([&] { ParseResults(R"({"schema_version":1,)" + rest, "f"); }),
                HasSubstr("f: this result file is damaged"))
        << rest;
  }
}

TEST(ResultFile, MayHaveLaterFieldsAndOtherSpellings) {
  const proto::Results results = ParseResults(
      R"({"environments":[{}],"results":[{"id":"a","later":[1]}],"schemaVersion":"1"})", "f");
  ASSERT_EQ(results.results_size(), 1);
  EXPECT_EQ(results.results(0).id(), "a");
}

}  // namespace
}  // namespace assay
