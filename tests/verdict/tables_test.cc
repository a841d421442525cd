// `compare` reads the numbers of a table rightly, or says which flag it needs.
#include <fmt/core.h>

#include "tests/verdict/ci_job.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

class Tables : public CiJob {
 public:
  // Each table has one row, `a`, and starts with the column `name`.
  int Compare(const std::string& header, const std::string& before, const std::string& after,
              const std::string& flags = "", const std::string& new_header = "") {
    const char delimiter = header.starts_with(';') ? ';' : ',';
    const auto table = [&](const std::string& columns, const std::string& cells) {
      return (delimiter == ';' ? "name" : "name,") + columns + "\na" + delimiter + cells + "\n";
    };
    folder.Write("old.csv", table(header, before));
    folder.Write("new.csv", table(new_header.empty() ? header : new_header, after));
    return Run("", "compare old.csv new.csv " + flags);
  }
};

TEST_F(Tables, AWorseCellFailsAndABetterOnePasses) {
  for (const auto& [header, good, bad] : std::vector<std::array<std::string, 3>>{
           {"host latency (ms),gpu latency (ms)", "4.5,4", "45,4"},
           {"p50", "900 us", "2 ms"},
           {"fwd", "900µs", "2 MS"},
           {"median (s)", "1.5", "4.5"},
           {"median_s", "1.5", "4.5"},
           {"real_time,time_unit", "900,us", "2,ms"},
           {"value,unit", "900,us", "2,ms"},
           {"value,unit", "90,GB/s", "20,GB/s"},
           {"fwd_time,fwd_unit,bwd_time,bwd_unit", "5,ms,900,us", "5,ms,2,ms"},
           {"std_sort_ms,time_std", "2.5,9", "25,1"},
           {"start_time,time_ms,exit_code", "2027-03-01T10:00,1,0", "2027-03-02T10:00,1,139"},
           {"tokens/s", "900", "200"},
           {"TFLOPS", "90.5", "20.5"},
           {"time_ms,allclose", "1,True", "1,False"},
           {"time_ms,failed", "1,False", "1,True"},
           {"time_ms,error", "1,", "1,illegal address"},
           {"time_ms,error", "1,", "1,502 Bad Gateway"},
           {"time_ms,error_message", "1,None", "1,it broke"},
           {"time_ms,max_abs_err", "1,1e-6", "1,0.5"},
           {"time_ms,max_abs_err", "1,1e-6", "1,nan"},
       }) {
    EXPECT_EQ(Compare(header, good, bad), 1) << text;
    EXPECT_EQ(Compare(header, bad, good), 0) << text;
    EXPECT_EQ(Compare(header, good, good, "--strict"), 0) << text;
  }
}

TEST_F(Tables, AColumnIsPairedUnderAnotherCaseOrUnit) {
  EXPECT_EQ(Compare("latency (ms)", "4.5", "45", "", "Latency [ms]"), 1) << text;
  EXPECT_EQ(Compare("latency (ms),ok", "4,False", "4,FALSE\n```", "--strict", "latency（ms）,ok"),
            0)
      << text;
  EXPECT_EQ(Compare("time_us", "900", "2", "", "time_ms"), 1) << text;
  EXPECT_EQ(Compare("time_ms", "2", "2000", "--strict", "Time (us)"), 0) << text;
  EXPECT_EQ(Compare("p50_ms,ok", "2,pass", "2,pass", "", "p99_ms,ok"), 2) << text;
}

TEST_F(Tables, WhatCanBeReadTwoWaysNamesItsFlag) {
  for (const auto& [header, before, after, flag] : std::vector<std::array<std::string, 4>>{
           {"p50", "4", "45", "--column p50=ms"},
           {"cycles", "1200", "12000", "--column cycles=ns"},
           {"triton", "90.5", "20.5", "--column triton=rate"},
           {"latency", "900", "2 ms", "--column latency=us"},
           {"time_ms,agrees", "1,True", "1,False", "--column agrees=status"},
           {";time (ms)", "950", "1.950", "--decimal comma"},
           {";time (ms)", "950", "1,950", "--decimal point"},
       }) {
    EXPECT_EQ(Compare(header, before, after), 2) << text;
    EXPECT_THAT(text, HasSubstr(flag.substr(0, flag.find('='))));
    EXPECT_EQ(Compare(header, before, after, flag), 1) << text;
  }
  EXPECT_EQ(Compare("p50,calls", "4,1", "45,1", "--column P50=ignore"), 0) << text;
  EXPECT_EQ(Compare("bandwidth", "9 GB/s", "20 MB/s"), 2) << text;
  EXPECT_EQ(Compare("time_ms,unit", "1,us", "1,us"), 2) << text;
  EXPECT_EQ(Compare("p50", "4", "4", "--column p50=fast"), 2);
}

TEST_F(Tables, StrictDoubtsAChangeOfWholeNumbersUntilTheyAreCalledCounts) {
  EXPECT_EQ(Compare("Triton", "500.0", "50.0"), 0) << text;
  EXPECT_EQ(Compare("Triton", "500.0", "50.0", "--strict"), 1) << text;
  EXPECT_EQ(Compare("Triton", "500.0", "50.0", "--strict --column triton=count"), 0) << text;
  EXPECT_EQ(Compare("memory (MB)", "1.5", "3", "--strict"), 0) << text;
  EXPECT_EQ(Compare("time", "1.5", "0.015", "--strict"), 1) << text;
}

TEST_F(Tables, GoogleBenchmarksNamesakesAndErrorsAreCompared) {
  const auto write = [&](const char* file, int second_ns, double error) {
    std::string entries;
    for (int family = 0; family < 3; ++family) {
      entries +=
          fmt::format(R"({}{{"name": "a", "family_index": {}, "real_time": {}, "max_err": {}}})",
                      family == 0 ? "" : ",", family, family == 1 ? second_ns : 9, error);
    }
    folder.Write(file, R"({"benchmarks": [)" + entries + "]}");
  };
  write("old.json", 9, 1e-4);
  for (const auto& [second_ns, error, status] :
       {std::tuple(9, 1.1e-4, 0), {90, 1e-4, 1}, {9, 0.7, 1}}) {
    write("new.json", second_ns, error);
    EXPECT_EQ(Run("", "compare old.json new.json"), status) << text;
  }
}

}  // namespace
}  // namespace assay::test
