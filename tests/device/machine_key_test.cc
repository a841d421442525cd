#include "runner/device/machine_key.h"

#include <gmock/gmock.h>

namespace assay {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

proto::Environment Workstation() {
  proto::Environment machine;
  machine.set_device("cuda");
  machine.set_model("NVIDIA H100");
  machine.set_architecture("sm_90");
  machine.set_cores(2);
  machine.mutable_versions()->insert({{"sm", "90"}, {"driver", "550.1"}, {"cuda", "12.4"}});
  return machine;
}

// The details in which `other` is the same machine as Workstation().
std::vector<MachineKey::Detail> Agreement(const proto::Environment& other) {
  std::vector<MachineKey::Detail> details;
  for (const auto detail : {MachineKey::kNothing, MachineKey::kHardware, MachineKey::kSpeed,
                            MachineKey::kSoftware, MachineKey::kEverything}) {
    if (MachineKey(Workstation(), detail) == MachineKey(other, detail)) details.push_back(detail);
  }
  return details;
}

TEST(MachineKey, EachDetailSeesItsOwnFields) {
  using enum MachineKey::Detail;
  proto::Environment other = Workstation();
  other.set_most_jobs(3);
  EXPECT_THAT(Agreement(other), ElementsAre(kNothing, kHardware, kSpeed, kSoftware, kEverything));
  other.set_host("node7");
  EXPECT_THAT(Agreement(other), ElementsAre(kNothing, kHardware, kSpeed, kSoftware));

  other = Workstation();
  (*other.mutable_versions())["driver"] = "560.2";
  EXPECT_THAT(Agreement(other), ElementsAre(kNothing, kHardware, kSpeed));
  other = Workstation();
  other.set_cores(4);
  EXPECT_THAT(Agreement(other), ElementsAre(kNothing, kHardware, kSoftware));
  other = Workstation();
  other.set_model("NVIDIA H200");
  EXPECT_THAT(Agreement(other), ElementsAre(kNothing));
  other = Workstation();
  other.set_architecture("sm_100");
  EXPECT_THAT(Agreement(other), ElementsAre(kNothing));
}

TEST(MachineKey, AFieldThatAFileLeavesOutMatchesAnything) {
  proto::Environment imported;
  EXPECT_TRUE(MachineKey::MayBeSameHardware(Workstation(), imported));
  imported.set_model("NVIDIA H100");
  imported.set_cores(64);
  EXPECT_TRUE(MachineKey::MayBeSameHardware(imported, Workstation()));
  imported.set_architecture("sm_80");
  EXPECT_FALSE(MachineKey::MayBeSameHardware(imported, Workstation()));
  imported.clear_architecture();
  imported.set_model("NVIDIA A100");
  EXPECT_FALSE(MachineKey::MayBeSameHardware(Workstation(), imported));
}

TEST(MachineKey, SaysWhatDecidesSpeed) {
  proto::Environment machine = Workstation();
  EXPECT_EQ(MachineKey(machine, MachineKey::kSpeed).text(), "NVIDIA H100 (sm_90, 2 cores)");
  machine.clear_cores();
  EXPECT_EQ(MachineKey(machine, MachineKey::kSpeed).text(), "NVIDIA H100 (sm_90)");
}

TEST(MachineKey, TheArchitectureIsNoSoftware) {
  EXPECT_THAT(SoftwareVersions(Workstation()),
              ElementsAre(Pair("cuda", "12.4"), Pair("driver", "550.1")));
}

}  // namespace
}  // namespace assay
