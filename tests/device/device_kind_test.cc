#include "runner/device/device_kind.h"

#include <gmock/gmock.h>

namespace assay {
namespace {

TEST(DeviceKind, EveryKindStatesWhatTheRunnerAsksOfIt) {
  for (const DeviceKind& kind : DeviceKinds()) {
    SCOPED_TRACE(kind.name);
    EXPECT_EQ(&KindOf(kind.name), &kind);
    EXPECT_EQ(kind.is_cpu + kind.is_gpu + kind.is_simulated, 1);
    EXPECT_NE(kind.plain_kernel, "");
    EXPECT_NE(kind.open, nullptr);
    EXPECT_TRUE(GpuKindFor(kind.name).is_gpu);
    if (!kind.is_gpu) continue;
    EXPECT_EQ(&GpuKindFor(kind.name), &kind);
    EXPECT_NE(kind.visible_variable, "");
    EXPECT_NE(kind.count, nullptr);
    EXPECT_NE(kind.sanitizer_command, nullptr);
    EXPECT_NE(kind.wrong_stream_message, "");
  }
}

TEST(DeviceKind, AnUnknownDeviceIsOfNoKind) {
  const DeviceKind& kind = KindOf("tpu");
  EXPECT_FALSE(kind.is_cpu || kind.is_gpu || kind.is_simulated);
  EXPECT_EQ(kind.open, nullptr);
}

TEST(DeviceKind, OnlyASimulatorLimitsTheSizeOfCases) {
  proto::Case instance;
  instance.set_flops(1e8);
  EXPECT_FALSE(WhyTooLargeFor(KindOf("cuda-sim"), instance));
  instance.set_flops(2e8);
  EXPECT_TRUE(WhyTooLargeFor(KindOf("cuda-sim"), instance));
  EXPECT_FALSE(WhyTooLargeFor(KindOf("cuda"), instance));
  EXPECT_FALSE(WhyTooLargeFor(KindOf("cpu"), instance));
}

TEST(DeviceKind, MissingHardwareComesBeforeALibraryThatIsOff) {
  proto::Environment cpu;
  cpu.set_device("cpu");
  proto::Traits traits;
  const auto cause = [&](bool library_on) {
    return WhyKernelIsSkipped(traits, cpu, library_on).value_or(proto::Fault()).cause();
  };
  traits.set_uses_cudnn(true);
  EXPECT_FALSE(WhyKernelIsSkipped(traits, cpu, true));
  EXPECT_EQ(cause(false), proto::CUDNN_OFF);
  traits.set_hardware("sm_90");
  EXPECT_EQ(cause(false), proto::UNAVAILABLE);
}

}  // namespace
}  // namespace assay
