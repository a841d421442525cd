// CUDA's vector types for the simulator, with CUDA's alignments.
#ifndef ASSAY_INTERNAL_SIM_VECTORS_H_
#define ASSAY_INTERNAL_SIM_VECTORS_H_

// NOLINTBEGIN: CUDA's own names and conversions.
// clang-format off
#define ASSAY_SIM_VECTORS(name, T)                                          \
  struct name##1 { T x; };                                                  \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                        \
  struct name##3 { T x, y, z; };                                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##1 make_##name##1(T x) { return {x}; }                        \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }        \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
// clang-format on

ASSAY_SIM_VECTORS(char, signed char)
ASSAY_SIM_VECTORS(uchar, unsigned char)
ASSAY_SIM_VECTORS(short, short)
ASSAY_SIM_VECTORS(ushort, unsigned short)
ASSAY_SIM_VECTORS(int, int)
ASSAY_SIM_VECTORS(uint, unsigned)
ASSAY_SIM_VECTORS(long, long)
ASSAY_SIM_VECTORS(ulong, unsigned long)
ASSAY_SIM_VECTORS(longlong, long long)
ASSAY_SIM_VECTORS(ulonglong, unsigned long long)
ASSAY_SIM_VECTORS(float, float)
ASSAY_SIM_VECTORS(double, double)

#undef ASSAY_SIM_VECTORS

struct dim3 {
  constexpr dim3(unsigned nx = 1, unsigned ny = 1, unsigned nz = 1) : x(nx), y(ny), z(nz) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
  unsigned x, y, z;
};
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_VECTORS_H_
