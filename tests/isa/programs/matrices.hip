// Matrix products through MFMA, WMMA and their sparse forms, with the lane layouts of AMD's manuals, against the host's.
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
  bool sparse, scaled;
};

// Which of four elements a sparse A keeps first or second, and the exponents that scale A and B.
BOTH int position(int row, int four, int second) {
  const int first = (row * 5 + four) % 3;
  return second ? first + 1 + (row + four / 3) % (3 - first) : first;
}
BOTH int exponent(int factor, int index, int k) { return (index + (factor + 1) * (k / 32)) % (3 - factor); }

constexpr int kRoom = 2048;
#ifdef __GFX12__
constexpr bool kRdna = true;
#else
constexpr bool kRdna = false;
#endif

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

// Of small whole numbers. One with no exponent is an integer.
struct Format {
  int bits, mantissa, bias;
  __device__ unsigned operator()(int value) const {
    const int size = value < 0 ? -value : value;
    if (bias == 0 || value == 0) return value & ((1 << bits) - 1);
    return (value < 0) << (bits - 1) | (bias + size / 2) << mantissa | (size == 3) << (mantissa - 1);
  }
};

constexpr Format f16{16, 10, 15}, bf16{16, 7, 127}, i8{8}, iu8{8}, iu4{4}, fp6{6, 3, 1}, bf6{6, 2, 3}, fp4{4, 1, 1};
#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
constexpr Format fp8{8, 3, 8}, bf8{8, 2, 16};
#else
constexpr Format fp8{8, 3, 7}, bf8{8, 2, 15};
#endif

struct Bits {
  unsigned words[9];
  __device__ void put(int index, int width, unsigned long bits) {
    bits <<= index * width % 32;
    words[index * width / 32] |= bits, words[index * width / 32 + 1] |= bits >> 32;
  }
  template <class T> __device__ operator T() const {
    T value;
    __builtin_memcpy(&value, words, sizeof value);
    return value;
  }
};

struct Operands {
  Bits a, b;
  int positions, scales[2];
};

// The place in the depth of a lane's `n`th element, of so many. On gfx12 that of a wave64's upper
// lanes follows the lower ones', if it has more than one register.
__device__ int place(const Shape &shape, int n, int count, int bits, int run) {
  const int group = threadIdx.x / shape.side;
#ifdef __GFX12__
  if (__AMDGCN_WAVEFRONT_SIZE == 64 && count * bits > 32) n = n % (count / 2) + group / 2 * count / 2;
  return n / run * 2 * run + group % 2 * run + n % run;
#else
  return n / run * (64 / shape.side) * run + group * run + n % run;
#endif
}

// A and B lie in `runs` of elements. Positions and scales take the last place that an instruction can choose.
__device__ __attribute__((noinline)) Operands operands(const int *in, Shape shape, Format a, Format b, int a_run, int b_run) {
  constexpr int lanes = kRdna ? 32 : 64;
  const int index = threadIdx.x % shape.side, count = shape.side * shape.depth / lanes, kept = count >> shape.sparse;
  const int held = kRdna && __AMDGCN_WAVEFRONT_SIZE == 64 && kept * a.bits > 32 ? kept / 2 : kept;
  Operands it{};
  for (int n = 0; n < held; ++n) {
    int k = place(shape, n, kept, a.bits, a_run);
    if (shape.sparse) {
      it.positions |= position(index, k / 2, k % 2) << (32 - 2 * held + 2 * n);
      k = k / 2 * 4 + position(index, k / 2, k % 2);
    }
    it.a.put(n, a.bits, a(in[index * shape.depth + k]));
  }
  for (int n = 0; n < count; ++n) it.b.put(n, b.bits, b(in[kRoom + place(shape, n, count, b.bits, b_run) * shape.side + index]));
  for (int factor : {0, 1}) it.scales[factor] = (127 + exponent(factor, index, threadIdx.x / shape.side * 32)) << 24;
  return it;
}

template <class Out, int side, class F>
__device__ void product(const int *in, Case *&out, Shape shape, const Operands &operands, F multiply) {
  constexpr int held = side * side / __AMDGCN_WAVEFRONT_SIZE;
  if (threadIdx.x < __AMDGCN_WAVEFRONT_SIZE) {
    const auto at = [&](int i) { return place(shape, i, kRdna ? 8 : held, 32, kRdna ? 8 : 4) * side + threadIdx.x % side; };
    Registers<Out, held> c;
    for (int i = 0; i < held; ++i) c.values[i] = in[2 * kRoom + at(i)];
    const auto d = multiply(operands, c.template as<Vector<std::conditional_t<std::is_class_v<Out>, short, Out>, held>>());
    __builtin_memcpy(&c, &d, sizeof c);
    for (int i = 0; i < held; ++i) out->d[at(i)] = int(c.values[i]);
  }
  out++->shape = shape;
}

#define PRODUCT(Out, side, depth, sparse, scaled, a, b, a_run, b_run, ...)                          \
  product<Out, side>(in, out, {side, depth, 1, sparse, scaled},                                    \
                     operands(in, {side, depth, 1, sparse}, a, b, a_run, b_run), [](const Operands &it, auto c) { return __VA_ARGS__; })
#define DENSE(name, Out, side, depth, A, B)                                                        \
  PRODUCT(Out, side, depth, false, false, A, B, side * depth / 64, side * depth / 64, __builtin_amdgcn_mfma_##name(it.a, it.b, c, 0, 0, 0))
#define SMFMAC(name, Out, side, depth, A, B)                                                       \
  PRODUCT(Out, side, depth, true, false, A, B, side * depth / 128, 128 / B.bits,                   \
          __builtin_amdgcn_smfmac_##name(it.a, it.b, c, it.positions, 0, 2048 / side / depth - 1))
#define SCALED(name, side, depth, scaled, A, B, a_code, b_code)                                    \
  PRODUCT(float, side, depth, false, scaled, A, B, A.bits == 8 ? 16 : 32, B.bits == 8 ? 16 : 32,   \
          __builtin_amdgcn_mfma_scale_##name(it.a, it.b, c, a_code, b_code, 3 * scaled, scaled ? it.scales[0] : 0, 3 * scaled, scaled ? it.scales[1] : 0))
#define RDNA4(Out, depth, sparse, A, B, ...)                                                       \
  PRODUCT(Out, 16, depth, sparse, false, A, B, depth / (A.bits == 16 ? 4 : 2) >> sparse, depth / (A.bits == 16 ? 4 : 2), __VA_ARGS__)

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
#define WMMA12(name) __builtin_amdgcn_wmma_##name##_w32_gfx12
#define SWMMAC(name) __builtin_amdgcn_swmmac_##name##_w32
#else
#define WMMA_BUILTIN(name) __builtin_amdgcn_wmma_##name##_w64
#define WMMA12(name) __builtin_amdgcn_wmma_##name##_w64_gfx12
#define SWMMAC(name) __builtin_amdgcn_swmmac_##name##_w64
#endif
#define WMMA(name, In, Out, As, Sum, stride, ...)                                                  \
  wmma<In, Out, stride>(in, out, [](auto a, auto b, auto c) {                                      \
    using Sums = Vector<Sum, sizeof c / sizeof(Sum)>;                                              \
    return WMMA_BUILTIN(name)(a.template as<As>(), b.template as<As>(), c.template as<Sums>(), ##__VA_ARGS__); \
  })

__global__ void __launch_bounds__(64) products(const int *in, Case *out) {
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__) || defined(__gfx9_4_generic__)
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
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__) || defined(__gfx9_4_generic__)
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
#if defined(__gfx942__) || defined(__gfx950__)
  MFMA(i32_32x32x16_i8, int8_t, int, long, 32, 16, 1);
  MFMA(i32_16x16x32_i8, int8_t, int, long, 16, 32, 1);
  DENSE(f32_16x16x32_fp8_bf8, float, 16, 32, fp8, bf8);
  DENSE(f32_32x32x16_bf8_fp8, float, 32, 16, bf8, fp8);
  SMFMAC(f32_16x16x32_f16, float, 16, 32, f16, f16);
  SMFMAC(f32_32x32x16_bf16, float, 32, 16, bf16, bf16);
  SMFMAC(i32_16x16x64_i8, int, 16, 64, i8, i8);
  SMFMAC(f32_32x32x32_fp8_bf8, float, 32, 32, fp8, bf8);
#endif
#if defined(__gfx950__)
  DENSE(f32_16x16x32_f16, float, 16, 32, f16, f16);
  DENSE(f32_32x32x16_bf16, float, 32, 16, bf16, bf16);
  DENSE(i32_16x16x64_i8, int, 16, 64, i8, i8);
  SMFMAC(f32_16x16x64_bf16, float, 16, 64, bf16, bf16);
  SMFMAC(f32_32x32x32_f16, float, 32, 32, f16, f16);
  SMFMAC(f32_16x16x128_bf8_fp8, float, 16, 128, bf8, fp8);
  SMFMAC(i32_32x32x64_i8, int, 32, 64, i8, i8);
  SCALED(f32_16x16x128_f8f6f4, 16, 128, false, fp8, fp6, 0, 2);
  SCALED(f32_16x16x128_f8f6f4, 16, 128, true, fp4, bf8, 4, 1);
  SCALED(f32_32x32x64_f8f6f4, 32, 64, true, bf6, fp4, 3, 4);
  SCALED(f32_32x32x64_f8f6f4, 32, 64, true, fp8, fp8, 0, 0);
#endif
#if defined(__GFX12__)
  // The compiler makes `index_key` of a shift.
  constexpr int twice = __AMDGCN_WAVEFRONT_SIZE / 32;
  RDNA4(float, 16, false, f16, f16, WMMA12(f32_16x16x16_f16)(it.a, it.b, c));
  RDNA4(_Float16, 16, false, f16, f16, WMMA12(f16_16x16x16_f16)(it.a, it.b, c));
  RDNA4(Bf16, 16, false, bf16, bf16, WMMA12(bf16_16x16x16_bf16)(it.a, it.b, c));
  RDNA4(float, 16, false, fp8, bf8, WMMA12(f32_16x16x16_fp8_bf8)(it.a, it.b, c));
  RDNA4(int, 16, false, iu8, iu8, WMMA12(i32_16x16x16_iu8)(true, it.a, true, it.b, c, false));
  RDNA4(int, 16, false, iu4, iu4, WMMA12(i32_16x16x16_iu4)(true, it.a, true, it.b, c, false));
  RDNA4(int, 32, false, iu4, iu4, WMMA12(i32_16x16x32_iu4)(true, it.a, true, it.b, c, false));
  RDNA4(float, 32, true, bf16, bf16, SWMMAC(f32_16x16x32_bf16)(it.a, it.b, c, unsigned(it.positions) >> (32 - 16 / twice)));
  RDNA4(_Float16, 32, true, f16, f16, SWMMAC(f16_16x16x32_f16)(it.a, it.b, c, unsigned(it.positions) >> (32 - 16 / twice)));
  RDNA4(float, 32, true, bf8, fp8, SWMMAC(f32_16x16x32_bf8_fp8)(it.a, it.b, c, unsigned(it.positions) >> (32 - 16 / twice)));
  RDNA4(int, 32, true, iu4, iu4, SWMMAC(i32_16x16x32_iu4)(true, it.a, true, it.b, c, unsigned(it.positions) >> 16, false));
  RDNA4(int, 64, true, iu4, iu4, SWMMAC(i32_16x16x64_iu4)(true, it.a, true, it.b, c, unsigned(it.positions) >> (32 - 32 / twice), false));
#endif
#if defined(__gfx942__)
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
  DeviceArray<Case> out(std::vector<Case>(48));
  products<<<1, 64>>>(d_in.get(), out.get());
  int count = 0;
  for (const Case &it : out.download()) {
    const auto [side, depth, blocks, sparse, scaled] = it.shape;
    for (int i = 0; i < blocks * side * side; ++i) {
      int sum = in[2 * kRoom + i];
      for (int k = 0; k < depth; ++k) {
        if (sparse && k % 4 != position(i / side, k / 4, 0) && k % 4 != position(i / side, k / 4, 1)) continue;
        const int factor = scaled ? 1 << (exponent(0, i / side, k) + exponent(1, i % side, k)) : 1;
        sum += factor * in[i / side * depth + k] * in[kRoom + (i / side / side * depth + k) * side + i % side];
      }
      if (it.d[i] != sum) fail("product %d, element %d: got %d, want %d", count, i, it.d[i], sum);
    }
    count += side != 0;
  }
  expect_equal("products", count, std::atoi(arguments[1]));
  return pass();
}
