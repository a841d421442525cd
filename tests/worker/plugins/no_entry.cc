// A shared library that is no plugin.
__attribute__((visibility("default"))) int Unrelated() { return 0; }
