// Every selected test as a gtest. Arguments that GoogleTest does not take are assay's flags.
#include "assay/gtest.h"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  assay::RegisterTests({argv + 1, argv + argc});
  return RUN_ALL_TESTS();
}
