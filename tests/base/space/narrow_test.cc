#include "runner/base/space/narrow.h"

#include <gmock/gmock.h>

namespace assay {
namespace {

using testing::ElementsAre;

// MxN, with or without `bias`.
proto::Space TwoSizes() {
  proto::Space space;
  for (const char* name : {"M", "N"}) {
    proto::Size& size = *space.add_sizes();
    size.set_name(name);
    size.add_usual(64);
    size.set_least(1);
    size.set_step(1);
    size.set_most(2048);
    size.set_longest(1 << 24);
  }
  space.add_choices()->add_levels("{M}x{N}");
  space.add_choices()->add_levels("");
  space.mutable_choices(1)->add_levels("bias");
  space.add_choices()->add_levels("");
  return space;
}

proto::Space Learnt(const std::function<bool(int64_t, int64_t, bool)>& takes) {
  return Narrow(TwoSizes(),
                [&](const Point& point) {
                  return takes(point.sizes[0], point.sizes[1], point.levels[1] == 1);
                })
      .value_or(proto::Space());
}

TEST(Narrow, LearnsStepsLimitsAndOptions) {
  const proto::Space space = Learnt([](int64_t m, int64_t n, bool bias) {
    return bias && m % 128 == 0 && n % 8 == 0 && n <= 3000;
  });
  EXPECT_EQ(Snap(space.sizes(0), 129), 256);
  EXPECT_EQ(Snap(space.sizes(1), 9), 16);
  EXPECT_EQ(Snap(space.sizes(1), 100000), 3000);
  EXPECT_THAT(space.choices(1).levels(), ElementsAre("bias"));
}

TEST(Narrow, LearnsAListOfValues) {
  const proto::Space space = Learnt(
      [](int64_t /*m*/, int64_t n, bool /*bias*/) { return n == 64 || n == 80 || n == 128; });
  EXPECT_THAT(space.sizes(1).only(), ElementsAre(64, 80, 128));
  EXPECT_EQ(Snap(space.sizes(0), 37), 37);
}

TEST(Narrow, LearnsThatTwoSizesAreEqual) {
  const proto::Space space = Learnt([](int64_t m, int64_t n, bool /*bias*/) { return m == n; });
  EXPECT_EQ(PointText(space, {{37, 5}, {0, 0, 0}}), "37x37");
  EXPECT_EQ(Snap(space.sizes(0), 37), 37);
}

TEST(Narrow, GivesNothingIfNothingIsAccepted) {
  EXPECT_FALSE(Narrow(TwoSizes(), [](const Point& /*point*/) { return false; }));
}

}  // namespace
}  // namespace assay
