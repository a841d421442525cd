// The program that the parent starts as a worker for plugins that are shared libraries.
#include <cstdio>

#include "runner/worker/serve.h"

int main() {
  if (assay::IsWorker()) assay::Serve();
  std::fputs("This program is started by assay. Run `assay --help`.\n", stderr);
  return 2;
}
