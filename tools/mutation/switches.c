// Linked into each mutated plugin. It maps the file that ASSAY_MUTATION_SWITCHES names over the
// mutants' switches, so that all workers share them and a crash loses nothing. See schema.py.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

_Alignas(4096) char assay_mutation_switches[SWITCH_BYTES];

__attribute__((constructor)) static void MapSwitches(void) {
  const char* path = getenv("ASSAY_MUTATION_SWITCHES");
  if (path == NULL) return;
  const int file = open(path, O_RDWR);
  if (file < 0 || mmap(assay_mutation_switches, SWITCH_BYTES, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    perror(path);
    abort();
  }
  close(file);
}
