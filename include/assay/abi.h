// The C boundary between the runner and a plugin. Kernel authors use <assay/plugin.h>.
//
// A struct that starts with `struct_size` may grow at its end: the reader treats fields beyond
// that size as zero, and zero always means the earlier behaviour. The other structs are frozen.
// Pointers are borrowed for the length of the call unless a comment says otherwise.
#ifndef ASSAY_ABI_H_
#define ASSAY_ABI_H_

// NOLINTBEGIN(modernize-*): this header is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ASSAY_ABI_VERSION 1
#define ASSAY_ENTRY_POINT "assay_plugin"

// DLPack's type codes.
enum {
  kAssayInt = 0,
  kAssayUInt = 1,
  kAssayFloat = 2,
  kAssayBfloat = 4,
  kAssayFloat8E4M3 = 10,
  kAssayFloat8E5M2 = 12,
  kAssayFloat8E8M0 = 14,
  kAssayFloat4E2M1 = 17
};

// Laid out as DLPack's DLDataType. All zero means "none".
typedef struct AssayDType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} AssayDType;

// Laid out as DLPack's DLTensor. Strides count elements and are never null. Types narrower than a
// byte are packed, first element in the low bits. An absent operand has `ndim` -1.
typedef struct AssayTensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  AssayDType dtype;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;  // Always zero.
} AssayTensor;

enum {
  kAssayOk = 0,
  kAssayUnsupported = 1,  // The kernel declines this case.
  kAssayError = 2,
  kAssayOutOfMemory = 3,
  kAssayException = 4,
  kAssayDeviceError = 5,
  kAssayUnavailable = 6,  // A library or device that the kernel needs is not on this machine.
  kAssayOutOfBounds = 7,
  kAssayRace = 8,
  // These two are for a kernel that runs on several processes: their results disagree, or one died.
  kAssayMismatch = 9,
  kAssayCrash = 10
};

// Carries one string to the runner, which copies it.
typedef struct AssayText {
  void* host;
  void (*set)(void* host, const char* text);
} AssayText;

enum { kAssayBool = 0, kAssayInteger = 1, kAssayReal = 2, kAssayIntegers = 3, kAssayString = 4 };

typedef struct AssayAttribute {
  const char* name;
  int32_t type;
  int32_t is_default;  // A kernel must decline an attribute that it does not know, unless set.
  int64_t integer;     // Also a bool.
  double real;
  const int64_t* integers;
  size_t count;
  const char* string;
} AssayAttribute;

typedef struct AssayAttributes {
  const AssayAttribute* items;
  size_t count;
} AssayAttributes;

// See assay::Traits for the meaning of each field.
typedef struct AssayTraits {
  size_t struct_size;
  int32_t accumulator_bits;
  int32_t input_bits;
  int32_t rounded_intermediates;
  int32_t approximate_math;
  int32_t transform;
  int32_t truncated_sums;
  int32_t nondeterministic;
  int32_t strides;
  int32_t unaligned;
  int32_t uses_cudnn;
  const char* nondeterministic_outputs;
  const char* in_place;
  const char* hardware;
  int32_t default_stream;
  int32_t accumulator_terms;
  const char* quantized_inputs;
  int32_t quantization_block;
  int32_t batch_invariant;
} AssayTraits;

enum { kAssayScratch = 0, kAssayPersistent = 1 };

typedef void (*AssayChunk)(void* closure, int64_t begin, int64_t end, int32_t chunk);

// Memory that the runner has given to a kernel.
typedef struct AssayBuffer {
  const char* name;
  const void* data;
  size_t bytes;
  int32_t persistent;  // The runner's own stream never touches it.
} AssayBuffer;

// One call of a kernel's `prepare` or `run`.
typedef struct AssayCall {
  size_t struct_size;
  AssayAttributes attributes;
  const AssayTensor* operands;  // In the order of the kernel's own operand list.
  AssayText message;            // Explains any status but kAssayOk.
  AssayText config;
  void* host;
  int32_t threads;
  void (*parallel_for)(void* host, int64_t count, AssayChunk body, void* closure);
  void* stream;
  // How to order work whose order is free: 0 forward, 1 in reverse, else shuffled by this seed.
  uint64_t schedule;
  // In `prepare` only. The memory is on the kernel's device and lives as long as the plan.
  // `allocate` returns null when there is not enough.
  void* (*allocate)(void* host, size_t bytes, int32_t kind);
  void (*refine_traits)(void* host, const AssayTraits* traits);
  // The rest is for a simulator inside the plugin. `buffer` returns 0 when `index` is past the
  // last.
  int32_t (*buffer)(void* host, size_t index, AssayBuffer* found);
  // Says that the call is slow but gets on, which puts the default timeout off.
  void (*progress)(void* host);
  int32_t debugged;  // SIGTRAP stops a debugger, if there is one, and does no harm.
  // These two are for `collect`. The record says where an op that follows its kernel finds what
  // this call did (see kAssayFollows). Calls with the same outputs must give the same text.
  AssayText record;
  void (*count)(void* host, const char* name, double value);  // Sets a counter of the result.
} AssayCall;

enum {
  kAssayOutput = 1,
  kAssayOptional = 2,
  kAssayConstant = 4,
  kAssayValidated = 8,
  kAssayMade = 16
};
enum { kAssayFillSigned = 0, kAssayFillGain = 1, kAssayFillPositive = 2 };

typedef struct AssayOperand {
  const char* name;
  AssayDType dtype;  // Of an op: the usual type, or none when it follows the test's.
  uint32_t flags;
  int32_t fill;
} AssayOperand;

enum {
  // It stands for a user's function or model, as in assay.check. Its first call is judged, and its
  // reference gets as long as a warm-up does.
  kAssayIsCheck = 1,
  kAssayFixedSizes = 2,  // No case of it can be shrunk.
  kAssayGatedByRival = 4
};

typedef struct AssayKernel {
  size_t struct_size;
  const char* name;
  const char* op;
  const char* device;
  const AssayOperand* operands;  // Matched with the op's by name.
  size_t operand_count;
  const AssayTraits* traits;
  int32_t reads_constants;  // `prepare` must be called again when a constant operand changes.
  void* self;               // Owned by the runner from registration until `destroy`.
  int32_t (*prepare)(void* self, const AssayCall* call, void** plan);
  int32_t (*run)(void* plan, const AssayCall* call);
  void (*release)(void* plan);  // Called for every non-null plan, even if `prepare` failed.
  void (*destroy)(void* self);
  // The first `run` of a plan may compile or tune. It is neither timed nor judged, and has a
  // timeout of its own.
  int32_t warms_up;
  // May be null. For a kernel whose `run` leaves results in memory of its own: copies them to the
  // outputs, untimed. With `scrub`, that memory is then spoiled, so no later run can pass by it.
  int32_t (*collect)(void* plan, const AssayCall* call, int32_t scrub);
  int32_t knows_extension;  // See AssayOp.
  uint32_t flags;
  // May be null. The kernel of the same op and plugin that this one is timed beside, and that is
  // not tested by itself.
  const char* rival;
  double min_speedup;    // Over the rival. Zero asks for none.
  double working_bytes;  // About how much of the host's memory a test needs beyond its operands.
  // May be null. After a wrong result, it is called in place of `run`. If it finds a part of the
  // kernel that is wrong by itself, it names that in `layer` and says how in the call's message.
  int32_t (*locate)(void* plan, const AssayCall* call, const AssayText* layer);
} AssayKernel;

typedef struct AssayShape {
  const int64_t* dims;
  int32_t rank;  // -1 for an absent operand.
} AssayShape;

// Receives the shape of operand `index`, counted over inputs and then outputs.
typedef struct AssayShapeSink {
  void* host;
  void (*set)(void* host, size_t index, AssayShape shape);
} AssayShapeSink;

enum {
  kAssayTimed = 1,
  kAssayProbe = 2,
  kAssayIfValid = 4,
  kAssayOnRequest = 8,
  kAssayGpuOnly = 16,
  kAssayIfSound =
      32,  // Nobody chose it. It is skipped if it is weak, or the reference declines it.
  kAssayCostly = 64
};

// See assay::Case.
typedef struct AssayCase {
  size_t struct_size;
  AssayShape dims;
  AssayAttributes attributes;
  const char* recipe;
  const char* recipe_operand;
  const char* const* optional_operands;
  size_t optional_count;
  const char* const* reshaped_operands;
  const AssayShape* reshaped_shapes;
  size_t reshaped_count;
  uint32_t flags;
  int32_t since;
} AssayCase;

// See assay::Size. Strings may be null.
typedef struct AssaySize {
  size_t struct_size;
  const char* name;
  AssayShape usual;
  int64_t least;
  int64_t most;
  int64_t longest;
  int64_t step;
  const char* times;
  const char* like;
  const char* long_recipe;
  int32_t cheap;
  int32_t batch;
  const char* prefix;
  const char* prefix_when;
} AssaySize;

enum { kAssayOptions = 0, kAssayRecipes = 1, kAssayShapes = 2, kAssayModes = 3 };

enum {
  kAssayBounded = 1,
  kAssayDirectSum = 2,
  kAssayIntegerSum = 4,
  kAssayAllRanges = 8,
  kAssayIgnoredAreFinite = 16,
  kAssayTraced = 32,  // The op's `trace` gives this output's limits.
  kAssaySaturates = 64,
  // The right answer depends on what the kernel has done before it, as an optimiser's step does on
  // the gradients. So `reference` and `trace` are called again with the record of each call.
  kAssayFollows = 128,
  kAssayMayBeNoise = 256  // The case is not weak if this output is lost in rounding errors.
};

typedef struct AssayRange {
  int64_t begin;
  int64_t end;
} AssayRange;

// An operand as dense doubles. See assay::RefOut for the fields that only outputs have.
typedef struct AssayValues {
  size_t struct_size;
  AssayShape shape;
  AssayDType dtype;
  double* values;
  double* magnitude;
  double* sensitivity;
  double* staged;
  int64_t terms;  // -1 until the reference states it.
  uint32_t flags;
  int64_t row_begin;
  int64_t row_end;
  void* host;
  void (*also_accept)(void* host, int64_t index, double value);
  void (*ignore)(void* host, int64_t index);
  // See assay::Wanted. They hold only if `threads` is above zero.
  const AssayRange* ranges;
  size_t range_count;
  int32_t threads;
  double* (*typical_staged)(void* host);
  double looseness;  // Only in `validate`. See assay::RefIn.
} AssayValues;

// See assay::Folding.
typedef struct AssayFolding {
  size_t struct_size;
  int64_t width;
  const int64_t* starts;  // The first column of each of `width` stretches, and the end of the last.
  const double* weights;  // One per column.
} AssayFolding;

// What one output may be off by, for each element. All three start as zeros. An infinite limit
// admits any value.
typedef struct AssayAllowance {
  double* limit;
  double* deviation;  // The RMS error, in units of these, may be 2.
  double* bias;       // The mean error away from zero.
} AssayAllowance;

// Asks an op to follow rounding errors through its reference. docs/tracing.md says how.
typedef struct AssayTrace {
  size_t struct_size;
  const AssayTraits* traits;  // Only the fields on arithmetic are set.
  int32_t closer;             // A kernel has missed the first limits, so admit all that is right.
  const AssayAllowance* outputs;  // One per output.
} AssayTrace;

// One call of any function of an op. Each function uses the fields that it names.
typedef struct AssayOpCall {
  size_t struct_size;
  AssayAttributes attributes;
  AssayText message;
  AssayShape dims;
  const AssayShape* shapes;  // One per input.
  AssayShapeSink shape_sink;
  double* flops;
  AssayValues* const* operands;  // One per operand.
  const char* recipe;
  void* host;
  uint64_t (*random)(void* host, uint64_t counter);
  void (*add_case)(void* host, const AssayCase* item);
  const AssayFolding* folding;
  void (*add_size)(void* host, const AssaySize* size);
  void (*add_choice)(void* host, int32_t kind, const char* const* texts, size_t count);
  const AssayTrace* trace;
  const char* recipe_operand;  // Beside `recipe`. Empty unless the case names one.
  const char* record;          // Empty until a kernel has run. See kAssayFollows.
} AssayOpCall;

typedef int32_t (*AssayOpFunction)(void* self, const AssayOpCall* call);

typedef struct AssayOp {
  size_t struct_size;
  const char* id;
  int32_t version;
  const char* shape_format;
  const AssayOperand* operands;  // Inputs, then outputs.
  size_t operand_count;
  AssayAttributes defaults;
  int32_t row_ranges;  // `reference` computes only the rows that it is asked for.
  void* self;
  AssayOpFunction cases;          // add_case
  AssayOpFunction input_shapes;   // dims to shape_sink
  AssayOpFunction output_shapes;  // shapes to shape_sink and flops
  AssayOpFunction make_inputs;    // recipe and random to operands; may be null
  AssayOpFunction reference;      // operands
  AssayOpFunction fold;           // folding and operands; may be null
  // `operands`, whose outputs hold a kernel's values. Any status but kAssayOk rejects them. May be
  // null.
  AssayOpFunction validate;
  AssayOpFunction case_space;   // add_size and add_choice; may be null
  AssayOpFunction output_axes;  // attributes to message; may be null
  // `recipe` and the inputs among `operands` to `trace`. Returns kAssayUnsupported if the reference
  // cannot be traced. May be null.
  AssayOpFunction trace;
  // Attributes and operands that the op gained after its release, with commas between them. Only a
  // kernel that knows them gets the standard cases that use them. May be null.
  const char* extension;
} AssayOp;

// The runner copies what it is given.
typedef struct AssayRegistry {
  size_t struct_size;
  void* host;
  void (*add_kernel)(void* host, const AssayKernel* kernel);
  void (*add_op)(void* host, const AssayOp* op);
  AssayText message;
} AssayRegistry;

// What the entry point, `const AssayPlugin* assay_plugin(void)`, returns.
typedef struct AssayPlugin {
  size_t struct_size;
  uint32_t abi_version;
  int32_t (*load)(const AssayRegistry* registry);
} AssayPlugin;

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif  // ASSAY_ABI_H_
