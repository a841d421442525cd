extern "C" const char* WhichBuild() { return BUILD; }
