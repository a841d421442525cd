#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runner/results/import/any_results.h"
#include "tests/support/paths.h"
#include "tests/support/refusal.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

proto::Results Read(const std::string& text, const std::vector<std::string>& keys = {}) {
  const TempFolder folder;
  return ReadAnyResults(folder.Write("file", text), {keys});
}

// A line for each test, with its time in nanoseconds, its counters, or what happened to it.
std::string Listed(const std::string& text, const std::vector<std::string>& keys = {}) {
  const proto::Results results = Read(text, keys);
  std::string lines;
  for (const proto::Result& result : results.results()) {
    lines += result.id();
    if (result.verdict() != proto::PASS) {
      lines += " " + proto::Verdict_Name(result.verdict()) + " " + result.message();
    }
    if (result.timing().median_ns() > 0)
      lines += fmt::format(" {:.9g}", result.timing().median_ns());
    for (const auto& [name, value] : result.counters()) lines += fmt::format(" {}={}", name, value);
    lines += "\n";
  }
  return lines;
}

std::string Why(const std::string& text) {
  return Refusal([&] { Read(text); });
}

TEST(GoogleBenchmark, JoinsRepetitionsAndLeavesOutWhatIsDerived) {
  EXPECT_EQ(
      Listed(R"({"context": {}, "benchmarks": [
    {"name": "a/8", "run_type": "iteration", "real_time": 3, "time_unit": "us", "calls": 7, "rate": 1.5},
    {"name": "a/8", "run_type": "iteration", "real_time": 1, "time_unit": "us", "calls": 7, "rate": NaN},
    {"name": "a/8_cv", "run_name": "a/8", "run_type": "aggregate", "aggregate_name": "cv", "real_time": -Infinity},
    {"name": "a_BigO", "run_name": "a", "run_type": "aggregate", "aggregate_name": "BigO", "big_o": "N"},
    {"name": "a_RMS", "run_name": "a", "run_type": "aggregate", "aggregate_name": "RMS", "rms": 0.1},
    {"name": "only_mean", "real_time": 5, "time_unit": "ms"},
    {"name": "only_stddev", "real_time": 1, "time_unit": "ms"},
    {"name": "reduce_mean", "real_time": 4},
    {"name": "b \" NaN", "error_occurred": true, "error_message": "no device", "real_time": 0},
    {"name": "c", "skipped": true, "skip_message": "needs AVX", "real_time": 0}]})"),
      "a/8 2000 calls=7\nonly 5000000\nreduce_mean 4\nb \" NaN FAIL no device\nc SKIP needs AVX\n");
}

TEST(Nvbench, TakesTheColdGpuTimeAndCallsAnExceptionAFailure) {
  const std::string file =
      R"({"meta": {}, "devices": [{"id": 3, "name": "H100", "sm_version": 900}],
    "benchmarks": [{"name": "copy", "states": [
      {"name": "Device=3 T=U8", "device": 3, "is_skipped": false, "summaries": [
        {"tag": "nv/cold/sample_size", "data": [{"name": "value", "value": "78"}]},
        {"tag": "nv/cold/time/cpu/mean", "data": [{"name": "value", "value": "0.5"}]},
        {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "2e-6"}]},
        {"tag": "nv/cold/time/gpu/stdev/relative", "data": [{"name": "value", "value": "0.01"}]}]},
      {"name": "Device=3 T=F8", "device": 3, "is_skipped": true, "skip_reason": "no F8", "summaries": null},
      {"name": "Device=3 T=I4", "device": 3, "is_skipped": true, "skip_reason": "Unexpected error: 700"}]}]})";
  EXPECT_EQ(Listed(file),
            "copy/Device=3 T=U8 2000\ncopy/Device=3 T=F8 SKIP no F8\n"
            "copy/Device=3 T=I4 FAIL Unexpected error: 700\n");
  const proto::Results results = Read(file);
  EXPECT_EQ(results.environments(0).architecture(), "sm_90");
  EXPECT_EQ(results.results(0).case_name(), "T=U8");
  EXPECT_EQ(results.results(0).timing().spread(), 0.01);
}

TEST(PytestBenchmark, TakesTheMedianAndTheQuartiles) {
  const proto::Results results =
      Read(R"({"machine_info": {"cpu": {"brand_raw": "Acme", "count": 8}},
    "benchmarks": [{"fullname": "t.py::f[4]",
                    "stats": {"median": 0.001, "iqr": 0.0001349, "stddev": 5, "rounds": 30}}]})");
  EXPECT_EQ(results.environments(0).model(), "Acme, 8 CPUs");
  EXPECT_EQ(results.results(0).case_name(), "4");
  EXPECT_DOUBLE_EQ(results.results(0).timing().median_ns(), 1e6);
  EXPECT_NEAR(results.results(0).timing().spread(), 0.1, 1e-9);
}

TEST(AnyFile, IsRefusedWithItsFault) {
  EXPECT_THAT(Why(""), HasSubstr("or a CSV table"));
  EXPECT_THAT(Why(R"({"benchmarks": [{"name": "a")"), HasSubstr("damaged or cut short"));
  EXPECT_THAT(Why(R"({"benchmarks": []})"), HasSubstr("expected results, found none"));
  EXPECT_THAT(Why(R"({"benchmarks": [7]})"), HasSubstr("expected a name for benchmark 1"));
  EXPECT_THAT(Why(R"({"benchmarks": [{"name": "a", "real_time": -1}]})"),
              HasSubstr("positive time"));
  EXPECT_THAT(Why(std::string(100000, '[') + std::string(100000, ']')), HasSubstr("found neither"));
  EXPECT_THAT(Why("log\n{\"schema_version\":1,\"results\":[]}"),
              HasSubstr("result file is damaged"));
  EXPECT_THAT(Why(R"({"schema_version": 9, "results": []})"), HasSubstr("upgrade assay"));
  EXPECT_THAT(Why(R"({"schema_version": 1, "baseline": {"results": [{"id": "a"}]}})"),
              HasSubstr("a ran in environment 0"));
  EXPECT_THAT(Why(R"({"schema_version": 1, "results": [{"id": "a\nPASS"}]})"),
              HasSubstr("several lines"));
}

TEST(Table, HasTimesCountersAndStatuses) {
  EXPECT_EQ(Listed("Model,dtype,Latency (us),clusters,accuracy,date\n"
                   "a,f16,2.5,7,pass,2027-03-01\n"
                   "b,f16,OSError,N/A,fail_accuracy,2027-03-01\n"
                   "c,f32,3 ms,,,\n"),
            "a/f16/Latency (us) 2500\na/f16/clusters clusters=7\na/f16/accuracy\n"
            "b/f16/Latency (us) FAIL OSError\nb/f16/clusters SKIP N/A\n"
            "b/f16/accuracy FAIL fail_accuracy\nc/f32/Latency (us) 3000000\n");
  EXPECT_EQ(Listed("name,gpuTime_ns,items/ms,time_stddev,timeouts\na,5,6,0.1,2\n"),
            "a/gpuTime_ns 5\na/items/ms items/ms=6\na/timeouts timeouts=2\n");
  EXPECT_EQ(Listed("op,shape,time_ns\nerror_norm,8x128,5\n"), "error_norm/8x128/time_ns 5\n");
  EXPECT_EQ(Listed("net,cudnn,passed\n3dunet,false,True\nvgg,true,False\n"),
            "3dunet/false/passed\nvgg/true/passed FAIL False\n");
}

TEST(Table, IsTheSameHoweverItWasSaved) {
  for (const char* text : {
           "name,time_us\na,1234.5\nb,2\n",
           "\xEF\xBB\xBFname,time_us\r\n\"a\",\"1,234.5\"\r\n\"b\",\"2\"",
           "name;time_us;;\na;1.234,5;;\n;;;\nb;2;;\n",
           "sep=;\nname;time_us\na;1\u00a0234,5\nb;2,0\n",
           "name\ttime_us\na\t1.2345E+03\nb\t+2\n",
           "name,time_us\na,\"1234,5\"\nb,2\n",
           "Nightly run,\n,\n name , time_us \n a , 1234.5 \n b , 2 \n",
           "# made by bench.py\nname,time_us\na,1234.5\nname,time_us\nb,2\n",
           ",name,time_us\n0,a,1234.5\n1,b,2\n",
           "time_us,name\n1234.5,a\n2,b\n",
       }) {
    EXPECT_EQ(Listed(text), "a/time_us 1234500\nb/time_us 2000\n") << text;
  }
  EXPECT_EQ(Listed("name,time_ns\n\"a, \"\"b\"\"\",1\n"), "a, \"b\"/time_ns 1\n");
}

TEST(Table, IsNeverGuessedAt) {
  EXPECT_THAT(Why("name,time\na,\"1,234\"\n"), HasSubstr("file:2: the comma of `1,234` may mark"));
  EXPECT_THAT(Why("name,time\na,1.5\nb,2.5\nc,\"3,5\"\n"), HasSubstr("file:4: expected a time"));
  EXPECT_THAT(Why("name,time\na,12:30\n"), HasSubstr("found `12:30`"));
  EXPECT_THAT(Why("name,time\na,1,5\n"), HasSubstr("file:2: expected at most the 2 cells"));
  EXPECT_THAT(Why("name,time\n\"a,1\nb,2\n"), HasSubstr("file:2: this quote is never closed"));
  EXPECT_THAT(Why("a,1\nb,2\n"), HasSubstr("expected a header"));
  EXPECT_THAT(Why("name,time,time\na,1,2\n"), HasSubstr("two columns are called `time`"));
  const std::string batches = "name,batch,time_ns\na,1,5\na,2,6\n";
  EXPECT_THAT(Why(batches), HasSubstr("`a` here and on line 2; give --key"));
  EXPECT_EQ(Listed(batches, {"name", "batch"}), "a/1/time_ns 5\na/2/time_ns 6\n");
}

}  // namespace

}  // namespace assay::test
