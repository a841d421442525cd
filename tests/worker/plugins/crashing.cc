// Kernels for relu that end badly, in ways that a user would want to debug.
#include <assay/plugin.h>

#include <cstdio>
#include <cstdlib>

namespace {

__attribute__((noinline)) float Fetch(const float* x, int64_t i) {
  return x[i == 5 ? int64_t{1} << 44 : i];  // Tests expect this on line 10.
}

// NOLINTNEXTLINE(misc-no-recursion): it is to overflow the stack.
__attribute__((noinline)) int Recurse(int64_t depth) {
  const volatile int64_t kept = depth;
  return depth < 0 ? 0 : Recurse(depth + 1) + static_cast<int>(kept);
}

// What AddressSanitizer prints, in outline.
[[noreturn]] void ReportAsASanitizer() {
  std::fputs("==7==ERROR: AddressSanitizer: heap-buffer-overflow\nREAD of size 4\n", stderr);
  for (int i = 0; i < 200; ++i)
    std::fprintf(stderr, "    #%d 0x7f0000001000 in Caller file.cc:1\n", i);
  std::fputs("SUMMARY: AddressSanitizer: heap-buffer-overflow acme.cc:19 in Relu\n", stderr);
  for (int i = 0; i < 20; ++i) std::fputs("  Shadow byte legend\n", stderr);
  std::_Exit(1);
}

template <class Before>
void Add(assay::Registry& registry, const char* name, Before before) {
  registry.Add(name,
               [before](assay::Cpu&, const assay::Relu&, assay::In<float> x, assay::Out<float> y) {
                 for (int64_t i = 0; i < x.size(); ++i)
                   y.data()[i] = before(x.data(), i) + (x.data()[i] > 0 ? x.data()[i] : 0);
                 return assay::Ok();
               });
}

}  // namespace

ASSAY_PLUGIN(registry) {
  Add(registry, "wild", [](const float* x, int64_t i) { return Fetch(x, i) * 0; });
  Add(registry, "deep", [](const float*, int64_t i) { return static_cast<float>(Recurse(i)); });
  Add(registry, "aborts", [](const float*, int64_t) -> float { std::abort(); });
  Add(registry, "sanitized", [](const float*, int64_t) -> float { ReportAsASanitizer(); });
  Add(registry, "chatty", [](const float*, int64_t i) {
    std::printf("element %d\n", static_cast<int>(i));
    return 0.0F;
  });
}
