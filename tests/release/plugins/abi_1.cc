// A ReLU as the first release's headers would have built it. It includes none of today's, and must
// never change.
#include <array>
#include <cstddef>
#include <cstdint>

namespace {

struct Tensor {
  float* data;
  int32_t device_type, device_id, ndim;
  uint32_t dtype;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

struct Call {
  size_t struct_size;
  const void* attributes;
  size_t attribute_count;
  const Tensor* operands;
};

struct Traits {
  size_t struct_size = sizeof(Traits);
  int32_t accumulator_bits = 24;
  int32_t input_bits = 24;
  std::array<int32_t, 8> flags = {};
  const char* nondeterministic_outputs = "";
  const char* in_place = "y=x";
  const char* hardware = "";
};

struct Operand {
  const char* name;
  uint8_t code = 2;
  uint8_t bits = 32;
  uint16_t lanes = 1;
  uint32_t flags = 0;
  int32_t fill = 0;
};

int32_t Run(void* /*plan*/, const Call* call) {
  const Tensor& y = call->operands[1];
  int64_t size = 1;
  for (int axis = 0; axis < y.ndim; ++axis) size *= y.shape[axis];
  // It relies on its trait.
  for (int64_t i = 0; i < size; ++i) y.data[i] = y.data[i] < 0 ? 0 : y.data[i];
  return 0;
}

constexpr std::array kOperands = {Operand{.name = "x"}, Operand{.name = "y", .flags = 1}};
constexpr Traits kTraits;

struct Kernel {
  size_t struct_size = sizeof(Kernel);
  const char* name = "released";
  const char* op = "relu";
  const char* device = "cpu";
  const Operand* operands = kOperands.data();
  size_t operand_count = kOperands.size();
  const Traits* traits = &kTraits;
  int32_t reads_constants = 0;
  void* self = nullptr;
  int32_t (*prepare)(void*, const Call*, void**) = [](void*, const Call*, void**) { return 0; };
  int32_t (*run)(void*, const Call*) = Run;
  void (*release)(void*) = [](void*) {};
  void (*destroy)(void*) = [](void*) {};
  int32_t warms_up = 0;
  void* collect = nullptr;
};

struct Registry {
  size_t struct_size;
  void* host;
  void (*add_kernel)(void* host, const Kernel* kernel);
};

struct Plugin {
  size_t struct_size = sizeof(Plugin);
  uint32_t abi_version = 1;
  int32_t (*load)(const Registry*) = [](const Registry* registry) {
    const Kernel kernel;
    registry->add_kernel(registry->host, &kernel);
    return 0;
  };
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the entry point's name.
extern "C" __attribute__((visibility("default"))) const void* assay_plugin() {
  static const Plugin kPlugin;
  return &kPlugin;
}
