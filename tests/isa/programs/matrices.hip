// Matrix products through MFMA and WMMA, with the lane layouts of AMD's manuals, against the host's.
#include "common.h"

#include <cstdlib>

template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

struct Bf16 {
  uint16_t bits;
  Bf16() = default;
  __device__ Bf16(int value) : bits(__float_as_uint(value) >> 16) {}
  __device__ explicit operator int() const { return __uint_as_float(bits << 16); }
};

// A[block][row][k], B[block][k][column], and C and D[block][row][column].
struct Shape {
  int side, depth, blocks;
};

constexpr int kRoom = 2048;

struct Case {
  Shape shape;
  int d[kRoom];
};

// Converts to whatever type the builtin wants.
template <class T, int N> struct Registers {
  T values[N];
  template <class U, class = std::enable_if_t<sizeof(U) == sizeof(T) * N>> __device__ U as() const {
    U bits;
    __builtin_memcpy(&bits, values, sizeof bits);
    return bits;
  }
};

// Each lane holds a run of k for one row of A and one column of B. The lanes go through rows or
// columns first, then blocks, then runs. Four rows of the result lie in consecutive registers.
template <class In, class Out, int side, int depth, int blocks, class F>
__device__ void mfma(const int *in, Case *&out, F multiply) {
  constexpr int run = side * depth * blocks / 64, held = side * side * blocks / 64;
  const int lane = threadIdx.x, index = lane % side, block = lane / side % blocks, k = lane / side / blocks * run;
  Registers<In, run> a, b;
  Vector<Out, held> c;
  const auto place = [&](int i) {
    if (sizeof(Out) == 8) return side == 4 ? (lane / 4 % 4 * 4 + lane / 16) * 4 + index : (4 * i + lane / 16) * 16 + index;
    return (i / 4 * (256 / side) + lane / side * 4 + i % 4) * side + index;
  };
  for (int i = 0; i < run; ++i) {
    a.values[i] = in[(block * side + index) * depth + k + i];
    b.values[i] = in[kRoom + (block * depth + k + i) * side + index];
  }
  for (int i = 0; i < held; ++i) c[i] = in[2 * kRoom + place(i)];
  c = multiply(a, b, c);
  for (int i = 0; i < held; ++i) out->d[place(i)] = c[i];
  out++->shape = {side, depth, blocks};
}

// Every sixteen lanes hold all of A and B. The rows of the result go round those groups.
template <class In, class Out, int stride, class F> __device__ void wmma(const int *in, Case *&out, F multiply) {
  constexpr int groups = __AMDGCN_WAVEFRONT_SIZE / 16, held = 16 / groups;
  const int index = threadIdx.x % 16, group = threadIdx.x / 16;
  Registers<In, 16> a, b;
  Registers<Out, held * stride> c{};
  if (group < groups) {
    for (int k = 0; k < 16; ++k) a.values[k] = in[index * 16 + k], b.values[k] = in[kRoom + k * 16 + index];
    for (int i = 0; i < held; ++i) c.values[i * stride + stride - 1] = in[2 * kRoom + (i * groups + group) * 16 + index];
    const auto d = multiply(a, b, c);
    __builtin_memcpy(&c, &d, sizeof c);
    for (int i = 0; i < held; ++i) out->d[(i * groups + group) * 16 + index] = int(c.values[i * stride + stride - 1]);
  }
  out++->shape = {16, 16, 1};
}

using Half4 = Vector<_Float16, 4>;
using Half16 = Vector<_Float16, 16>;
using Short2 = Vector<short, 2>;
using Short4 = Vector<short, 4>;
using Short16 = Vector<short, 16>;
using Int4 = Vector<int, 4>;
using Float2 = Vector<float, 2>;

#define MFMA(name, In, Out, As, ...)                                                               \
  mfma<In, Out, __VA_ARGS__>(in, out, [](auto a, auto b, auto c) {                                 \
    return __builtin_amdgcn_mfma_##name(a.template as<As>(), b.template as<As>(), c, 0, 0, 0);     \
  })

#if __AMDGCN_WAVEFRONT_SIZE == 32
#define WMMA_BUILTIN(name) __builtin_amdgcn_wmma_##name##_w32
#else
#define WMMA_BUILTIN(name) __builtin_amdgcn_wmma_##name##_w64
#endif
#define WMMA(name, In, Out, As, Sum, stride, ...)                                                  \
  wmma<In, Out, stride>(in, out, [](auto a, auto b, auto c) {                                      \
    using Sums = Vector<Sum, sizeof c / sizeof(Sum)>;                                              \
    return WMMA_BUILTIN(name)(a.template as<As>(), b.template as<As>(), c.template as<Sums>(), ##__VA_ARGS__); \
  })

__global__ void __launch_bounds__(64) products(const int *in, Case *out) {
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx9_4_generic__)
  MFMA(f32_32x32x1f32, float, float, float, 32, 1, 2);
  MFMA(f32_16x16x1f32, float, float, float, 16, 1, 4);
  MFMA(f32_4x4x1f32, float, float, float, 4, 1, 16);
  MFMA(f32_32x32x2f32, float, float, float, 32, 2, 1);
  MFMA(f32_16x16x4f32, float, float, float, 16, 4, 1);
  MFMA(f32_32x32x4f16, _Float16, float, Half4, 32, 4, 2);
  MFMA(f32_16x16x4f16, _Float16, float, Half4, 16, 4, 4);
  MFMA(f32_4x4x4f16, _Float16, float, Half4, 4, 4, 16);
  MFMA(f32_32x32x8f16, _Float16, float, Half4, 32, 8, 1);
  MFMA(f32_16x16x16f16, _Float16, float, Half4, 16, 16, 1);
  MFMA(i32_32x32x4i8, int8_t, int, int, 32, 4, 2);
  MFMA(i32_16x16x4i8, int8_t, int, int, 16, 4, 4);
  MFMA(i32_4x4x4i8, int8_t, int, int, 4, 4, 16);
#endif
#if defined(__gfx908__) || defined(__gfx90a__)
  MFMA(i32_32x32x8i8, int8_t, int, int, 32, 8, 1);
  MFMA(i32_16x16x16i8, int8_t, int, int, 16, 16, 1);
  MFMA(f32_32x32x2bf16, Bf16, float, Short2, 32, 2, 2);
  MFMA(f32_16x16x2bf16, Bf16, float, Short2, 16, 2, 4);
  MFMA(f32_4x4x2bf16, Bf16, float, Short2, 4, 2, 16);
  MFMA(f32_32x32x4bf16, Bf16, float, Short2, 32, 4, 1);
  MFMA(f32_16x16x8bf16, Bf16, float, Short2, 16, 8, 1);
#endif
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx9_4_generic__)
  MFMA(f32_32x32x4bf16_1k, Bf16, float, Short4, 32, 4, 2);
  MFMA(f32_16x16x4bf16_1k, Bf16, float, Short4, 16, 4, 4);
  MFMA(f32_4x4x4bf16_1k, Bf16, float, Short4, 4, 4, 16);
  MFMA(f32_32x32x8bf16_1k, Bf16, float, Short4, 32, 8, 1);
  MFMA(f32_16x16x16bf16_1k, Bf16, float, Short4, 16, 16, 1);
  MFMA(f64_16x16x4f64, double, double, double, 16, 4, 1);
  mfma<double, double, 4, 4, 4>(in, out, [](auto a, auto b, auto c) {
    return Vector<double, 1>(__builtin_amdgcn_mfma_f64_4x4x4f64(a.values[0], b.values[0], c[0], 0, 0, 0));
  });
#endif
#if defined(__gfx942__)
  MFMA(i32_32x32x16_i8, int8_t, int, long, 32, 16, 1);
  MFMA(i32_16x16x32_i8, int8_t, int, long, 16, 32, 1);
  MFMA(f32_32x32x4_xf32, float, float, Float2, 32, 4, 1);
  MFMA(f32_16x16x8_xf32, float, float, Float2, 16, 8, 1);
#endif
#if defined(__GFX11__)
  WMMA(f32_16x16x16_f16, _Float16, float, Half16, float, 1);
  WMMA(f32_16x16x16_bf16, Bf16, float, Short16, float, 1);
  WMMA(f16_16x16x16_f16, _Float16, _Float16, Half16, _Float16, 2, true);
  WMMA(bf16_16x16x16_bf16, Bf16, Bf16, Short16, short, 2, true);
  wmma<int8_t, int, 1>(in, out, [](auto a, auto b, auto c) {
    using Sums = Vector<int, sizeof c / 4>;
    return WMMA_BUILTIN(i32_16x16x16_iu8)(true, a.template as<Int4>(), true, b.template as<Int4>(), c.template as<Sums>(), false);
  });
#endif
}

// The argument is how many products the target has.
int main(int, char **arguments) {
  const auto in = Random(1).integers<int>(3 * kRoom, -3, 3);
  DeviceArray<int> d_in(in);
  DeviceArray<Case> out(std::vector<Case>(40));
  products<<<1, 64>>>(d_in.get(), out.get());
  int count = 0;
  for (const Case &it : out.download()) {
    const auto [side, depth, blocks] = it.shape;
    for (int i = 0; i < blocks * side * side; ++i) {
      int sum = in[2 * kRoom + i];
      for (int k = 0; k < depth; ++k) sum += in[i / side * depth + k] * in[kRoom + (i / side / side * depth + k) * side + i % side];
      if (it.d[i] != sum) fail("product %d, element %d: got %d, want %d", count, i, it.d[i], sum);
    }
    count += side != 0;
  }
  expect_equal("products", count, std::atoi(arguments[1]));
  return pass();
}
