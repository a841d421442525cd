// What the simulator's build step puts in place of the syntax that only nvcc reads, and of the
// toolkit's names that the simulator lacks. sim/compiler/ writes the calls.
#ifndef ASSAY_INTERNAL_SIM_SYNTAX_H_
#define ASSAY_INTERNAL_SIM_SYNTAX_H_

#include <type_traits>

#include "assay/internal/sim_engine.h"

namespace assay::sim {

// Runs `call(values...)` as each thread.
template <class Call, class... Values>
void Start(const void* kernel, const Configuration& configuration, Site site, Call call,
           Values... values) {
  const auto thread = [=] { call(values...); };
  RunGrid({kernel, configuration, site,
           [](const void* closure) { (*static_cast<decltype(&thread)>(closure))(); }, &thread,
           sizeof thread});
}

// The launch of a kernel whose parameters are known, so that its arguments convert as in any call.
template <class... Parameters>
struct KnownLaunch {
  using Kernel = void (*)(Parameters...);

  void operator()(Parameters... values) const {
    Start(reinterpret_cast<const void*>(kernel), configuration, site, kernel, values...);
  }

  Kernel kernel;
  Configuration configuration;
  Site site;
};

// Accepts only what names a single function.
struct OneFunction {
  template <class... Parameters>
  KnownLaunch<Parameters...> operator()(void (*kernel)(Parameters...)) const {
    return {kernel, {}, {}};
  }
};

struct UnknownLaunch {
  struct Never {};
  void operator()(Never) const {}

  const void* kernel = nullptr;
  Configuration configuration = {};
  Site site = {};
};

// Any launch. Overloads, deduced template arguments and default arguments need `Call`, which calls
// the kernel by its name. A literal 0 for a pointer, or braces, need the `Base`.
template <class Base, class Call>
struct Launcher : Base {
  // A `Call` with captures would read the host's stack from the device.
  template <class... Values>
  static constexpr bool kByName = std::is_invocable_v<Call, const Values&...> &&
                                  (!std::is_invocable_v<Base, Values&...> ||
                                   (std::is_empty_v<Call> &&
                                    (std::is_trivially_copyable_v<Values> && ...)));

  using Base::operator();
  template <class... Values, std::enable_if_t<kByName<Values...>, int> = 0>
  void operator()(Values... values) const {
    const bool same = std::is_invocable_v<Base, Values&...>;
    Start(same ? reinterpret_cast<const void*>(this->kernel) : nullptr, this->configuration,
          this->site, call, values...);
  }

  Call call;
};

// `Kernel<<<...>>>`. `pick` passes the kernel to its argument, and `call` calls it.
template <class Pick, class Call>
auto Configure(Site site, Pick pick, Call call, dim3 blocks, dim3 threads, size_t shared_bytes = 0,
               cudaStream_t stream = nullptr) {
  auto base = [&] {
    if constexpr (std::is_invocable_v<Pick, OneFunction>) {
      return pick(OneFunction());
    } else {
      return UnknownLaunch();
    }
  }();
  base.configuration = {blocks, threads, shared_bytes, stream};
  base.site = site;
  return Launcher<decltype(base), Call>{base, call};
}

// `__shared__ T name;`
template <class T>
T& StaticShared(const char* name) {
  return *static_cast<T*>(NewShared(name, sizeof(T)));
}

// `extern __shared__ T name[];`
template <class T>
T& ExternShared() {
  return *static_cast<T*>(DynamicShared());
}

// `__launch_bounds__`, at the start of the kernel.
template <class Threads, class... Others>
void LaunchBounds(Site site, Threads most_threads, Others... /*others*/) {
  CheckLaunchBounds(static_cast<int>(most_threads), site);
}

// Any handle, status or constant of a library that the simulator lacks.
// NOLINTBEGIN(google-explicit-constructor): it stands for numbers and for pointers.
struct Opaque {
  Opaque() = default;
  constexpr Opaque(int number) : value(number) {}
  template <class Null, std::enable_if_t<std::is_null_pointer_v<Null>, int> = 0>
  constexpr Opaque(Null /*null*/) : value(0) {}
  constexpr operator int() const { return value; }

  template <class Null, std::enable_if_t<std::is_null_pointer_v<Null>, int> = 0>
  constexpr bool operator==(Null /*null*/) const {
    return value == 0;
  }
  template <class Null, std::enable_if_t<std::is_null_pointer_v<Null>, int> = 0>
  constexpr bool operator!=(Null /*null*/) const {
    return value != 0;
  }

  int value;
};
// NOLINTEND(google-explicit-constructor)

// A call of such a library. One that only sets the library up does nothing, and succeeds.
template <class Result>
Result AbsentCall(const char* name, Site site = Site::Here()) {
  Absent(name, site);
}
template <class Result>
Result IgnoredCall() {
  return Result();
}

}  // namespace assay::sim

// The build step declares such a library's types and constants after this line.
struct assay_sim_library_names;  // NOLINT(readability-identifier-naming)

#endif  // ASSAY_INTERNAL_SIM_SYNTAX_H_
