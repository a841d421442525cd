// A plugin that was linked without a library that it needs.
#include "assay/plugin.h"

extern "C" void AcmeInitialise();

ASSAY_PLUGIN(registry) { AcmeInitialise(); }
