// Runs a generated kernel.h: as a kernel when built for AMDGPU, and otherwise as a program that
// reads the input from one file and writes the results to another.
#define INLINE __attribute__((always_inline)) inline
using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long;
using i64 = long;
using f16 = _Float16;
using f32 = float;
using f64 = double;
using u16x2 = u16 __attribute__((ext_vector_type(2)));
using i16x2 = i16 __attribute__((ext_vector_type(2)));
using f16x2 = f16 __attribute__((ext_vector_type(2)));
using f32x2 = f32 __attribute__((ext_vector_type(2)));

// Each work-item's output is its hash and then, with -DTRAIL, its first values: for each, the number
// of the expression and two words.
constexpr u32 kItems = 128, kInputs = 1024, kOutputs = TRAIL ? 3 * 2048 + 1 : 1;

#if defined(__GFX8__)
constexpr int kGeneration = 8;
#elif defined(__GFX9__)
constexpr int kGeneration = 9;
#elif defined(__GFX11__)
constexpr int kGeneration = 11;
#elif defined(__GFX12__)
constexpr int kGeneration = 12;
#else
constexpr int kGeneration = 0;
#endif

template <class T> constexpr bool kFloat = __is_floating_point(T);
template <class T> constexpr bool kVector = !__is_arithmetic(T);
template <class T> constexpr int kBits = 8 * sizeof(T);
template <class T> INLINE u64 bits(T a) { return u64(a) & ~0ul >> (64 - kBits<T>); }

// LLVM miscompiles a few forms, which comments below name. To keep it from finding one, a value is
// hidden in a vector register, only with the compilers and targets that have the fault.
template <class T> INLINE T hidden_if(bool faulty, T a) {
#ifdef __AMDGCN__
  if (faulty) {
    u32 words[2] = {};
    __builtin_memcpy(words, &a, sizeof a);
    asm("" : "+v"(words[0]));
    asm("" : "+v"(words[1]));
    __builtin_memcpy(&a, words, sizeof a);
  }
#endif
  return a;
}

// LLVM takes 0 - b for -b, which has the wrong sign if b is zero, and packs a half of -0 as +0.
template <class T> INLINE T hidden_zero(T a) {
  if constexpr (kVector<T>) return T{hidden_zero(a.x), hidden_zero(a.y)};
  else return hidden_if(kFloat<T> && __builtin_constant_p(a) && a == 0, a);
}

// At -O0, clang 22 may put the target of a long branch where the function's return address is.
INLINE void save_return_address() {
#if defined(__AMDGCN__) && !defined(__OPTIMIZE__) && !OLD_COMPILER
  asm volatile("" : : : "s30", "s31");
#endif
}

// Turns -0 into +0. The zero is hidden in a scalar register, so that a uniform sum stays uniform.
template <class T> INLINE T plus_zero(T a) {
  T zero = 0;
#ifdef __AMDGCN__
  u32 words[2] = {};
  asm("s_mov_b32 %0, 0" : "=s"(words[0]));
  __builtin_memcpy(&zero, words, sizeof zero);
#endif
  return a + zero;
}

// clang 15 encodes the constant {-1, 0} as -1, which is {-1, -1}. On gfx11, clang 22 never writes the
// half that is the same in every lane when the other is not.
template <class T, class Half> INLINE T pair(Half x, Half y) {
  bool faulty = OLD_COMPILER && __builtin_constant_p(x) && __builtin_constant_p(y) && x != y;
  faulty = sizeof(Half) == 2 && (faulty || kGeneration == 11);
  return T{hidden_if(faulty, hidden_zero(x)), hidden_if(faulty, hidden_zero(y))};
}

// Integers wrap, since the builds use -fwrapv.
#define UNARY(name) template <class T> INLINE T name(T a)
#define BINARY(name) template <class T> INLINE T name(T a, T b)
#define TERNARY(name) template <class T> INLINE T name(T a, T b, T c)
#define ROUNDED(name)                                                                              \
  UNARY(name) {                                                                                    \
    if constexpr (sizeof(T) == 8) return __builtin_##name(a);                                      \
    else return __builtin_##name##f(a);                                                            \
  }
BINARY(add) { return hidden_zero(a) + hidden_zero(b); }
BINARY(sub) { return hidden_zero(a) - b; }
BINARY(mul) { return a * b; }
UNARY(neg) { return -a; }
UNARY(swap) { return a.yx; }
UNARY(flip) { return ~a; }
BINARY(both) { return a & b; }
BINARY(either) { return a | b; }
BINARY(differ) { return a ^ b; }
// clang 15 divides in floats when a 64-bit dividend has 32 significant bits, where 24 is the limit.
UNARY(dividend) { return hidden_if(OLD_COMPILER && sizeof(T) == 8, a); }
BINARY(rem) { return b == 0 || b == T(-1) ? a : T(dividend(a) % b); }
BINARY(div) {
  // Compilers divide halves with an approximate reciprocal.
  if constexpr (__is_same(T, f16)) return a * b;
  else if constexpr (kFloat<T>) return a / b;
  else return b == 0 || b == T(-1) ? a : T(dividend(a) / b);
}
BINARY(shl) { return a << (b & T(kVector<T> ? 15 : kBits<T> - 1)); }
BINARY(shr) { return a >> (b & T(kVector<T> ? 15 : kBits<T> - 1)); }
// Adding zero hides which zero the minimum of two is. The sign of a NaN is hidden likewise. On gfx9,
// LLVM takes v_med3_f16, v_min3_f16 and v_max3_f16 to zero the high half, which they keep.
UNARY(extreme) { return plus_zero(hidden_if(kGeneration == 9 && sizeof(T) == 2, a)); }
BINARY(min) {
  if constexpr (kFloat<T>) return a != a || b != b ? T(7) : extreme<T>(__builtin_elementwise_min(a, b));
  else return a < b ? a : b;
}
BINARY(max) {
  if constexpr (kFloat<T>) return a != a || b != b ? T(7) : extreme<T>(__builtin_elementwise_max(a, b));
  else return a > b ? a : b;
}
BINARY(copysign) { return b != b ? a : T(__builtin_copysign(a, b)); }
UNARY(abs) {
  if constexpr (kFloat<T>) return __builtin_elementwise_abs(a);
  else return a < 0 ? T(-a) : a;
}
UNARY(saturate) { return min<T>(max<T>(a, 0), 1); }
ROUNDED(floor) ROUNDED(ceil) ROUNDED(trunc) ROUNDED(rint)
UNARY(sqrt) {
  // Only newer compilers round it correctly without the device library.
  if constexpr (OLD_COMPILER) return a;
  else if constexpr (sizeof(T) == 8) return __builtin_sqrt(a);
  else if constexpr (sizeof(T) == 4) return __builtin_sqrtf(a);
  else return a;
}
TERNARY(fma) {
  c = hidden_zero(c);
  if constexpr (kVector<T>) return pair<T>(fma(a.x, b.x, c.x), fma(a.y, b.y, c.y));
  else if constexpr (sizeof(T) == 8) return __builtin_fma(a, b, c);
  else if constexpr (sizeof(T) == 4) return __builtin_fmaf(a, b, c);
#ifdef __AMDGCN__
  else return __builtin_fmaf16(a, b, c);
#else
  else return T(__builtin_fma(a, b, c));
#endif
}
BINARY(rotate) { return bits(a) << (b & (kBits<T> - 1)) | bits(a) >> (-b & (kBits<T> - 1)); }
UNARY(popcount) { return __builtin_popcountl(bits(a)); }
UNARY(clz) { return a == 0 ? -1 : sizeof(T) == 8 ? __builtin_clzl(a) : __builtin_clz(a); }
UNARY(ctz) { return a == 0 ? -1 : sizeof(T) == 8 ? __builtin_ctzl(a) : __builtin_ctz(a); }
UNARY(reverse) { return __builtin_bitreverse64(a) >> (64 - kBits<T>); }
// With a 64-bit swap, clang 22 at -O0 copies only half of each word on gfx11.
UNARY(bswap) { return (u64(__builtin_bswap32(a)) << 32 | __builtin_bswap32(u64(a) >> 32)) >> (64 - kBits<T>); }
BINARY(mulhi) {
  if constexpr (sizeof(T) == 8) return (unsigned __int128)a * b >> 64;
  else return i64(a) * i64(b) >> kBits<T>;
}
// On gfx803, LLVM drops the clamp when it folds a constant in. In 64 bits, clang 22 merges an earlier
// addition into the one whose carry it tests.
UNARY(clamped) { return hidden_if(__is_same(T, u32) && kGeneration == 8 || __is_same(T, u64) && !OLD_COMPILER, a); }
BINARY(add_sat) {
  if constexpr (kVector<T> || sizeof(T) >= 4) return __builtin_elementwise_add_sat(clamped(a), clamped(b));
  else return T(min<int>(max<int>(a + b, 0), 255));
}
BINARY(sub_sat) {
  if constexpr (kVector<T> || sizeof(T) >= 4) return __builtin_elementwise_sub_sat(clamped(a), clamped(b));
  else return a > b ? a - b : 0;
}
TERNARY(median) { return max(min(a, b), min(max(a, b), c)); }
TERNARY(blend) { return a & b | ~a & c; }
TERNARY(mad24) { return (T(a << 8) >> 8) * (T(b << 8) >> 8) + c; }
TERNARY(field) { return shr(a, b) & shl<T>(1, c) - 1; }

// LLVM narrows a product with v_fma_mix and an addend of +0, which loses the sign of a zero.
template <class T> INLINE T narrow(f32 a) { return sizeof(T) == 2 ? plus_zero(T(a)) : T(a); }

template <class To, class From> INLINE To convert(From a) {
  if constexpr (kFloat<From> && !kFloat<To>) {
    constexpr f64 end = 1ul << (kBits<To> - 1);
    return f64(a) < end && f64(a) > (To(-1) < 0 ? -end : -1) ? To(a) : To(5);
  } else if constexpr (__is_same(To, f16) && !__is_same(From, f32) && sizeof(From) > 2) {
    // Compilers differ in whether they round once or twice on the way.
    return To(i16(convert<i32>(a)));
  } else if constexpr (__is_same(To, f16) && __is_same(From, f32)) {
    return narrow<f16>(a);
  } else {
    return To(a);
  }
}

BINARY(ldexp) {
#ifdef __AMDGCN__
  if constexpr (sizeof(T) == 8) return __builtin_amdgcn_ldexp(a, convert<i16>(b));
  else return __builtin_amdgcn_ldexpf(a, convert<i8>(b));
#else
  if constexpr (sizeof(T) == 8) return __builtin_ldexp(a, convert<i16>(b));
  else return __builtin_ldexpf(a, convert<i8>(b));
#endif
}

// Most floats are of moderate size, and some have any bits but a signalling NaN's.
template <class T> INLINE T input(const u32 *in, u32 index) {
  // clang 22 may find a word's address from a narrower element's, in two misaligned parts. From
  // gfx11 on, a scalar load drops the low bits of each.
  if (kGeneration >= 11 && sizeof(T) < 4 && !__builtin_constant_p(index)) index = plus_zero(index);
  const T raw = reinterpret_cast<const T *>(in)[index % (kInputs / 2)];
  if constexpr (kFloat<T>) return index % 4 == 0 && raw == raw ? raw : narrow<T>(f32(i16(in[index % kInputs])) / 64);
  else return raw;
}

#define SCALARS(X) X(u8) X(i8) X(u16) X(i16) X(u32) X(i32) X(u64) X(i64) X(f16) X(f32) X(f64)
#define VECTORS(X) X(u16x2) X(i16x2) X(f16x2) X(f32x2)

template <class T> INLINE u64 canonical(T a) {
  u64 word = 0;
  __builtin_memcpy(&word, &a, sizeof a);
  return a != a ? 1 : word;
}

#if TRAIL
#define V(number, ...) s.traced(number, __VA_ARGS__)
#else
#define V(number, ...) (__VA_ARGS__)
#endif

struct Arrays {
  u64 words[8];
};

struct State {
#define DECLARE(T) T T##_0, T##_1;
  SCALARS(DECLARE) VECTORS(DECLARE)
  u32 hash;
  Arrays *arrays;
  u32 *out, used;

  template <class T> INLINE T traced(u32 number, T a) {
    if constexpr (kVector<T>) {
      traced(number, a.x), traced(number, a.y);
    } else if (used < kOutputs) {
      const u64 word = canonical(a);
      out[used] = number, out[used + 1] = word, out[used + 2] = word >> 32, used += 3;
    }
    return a;
  }

  template <class T> INLINE T &array(u32 index) {
    return reinterpret_cast<T *>(arrays->words)[index % (sizeof(Arrays) / sizeof(T))];
  }

  template <class T> INLINE void note(T a) {
    if constexpr (kVector<T>) {
      note(a.x), note(a.y);
    } else {
      const u64 word = canonical(a);
      hash = (hash ^ u32(word) ^ u32(word >> 32) * 31) * 0x01000193 + (hash >> 15);
    }
  }

  INLINE void start(const u32 *in, u32 item, Arrays *storage, u32 *outputs) {
    u32 index = item;
    hash = item, arrays = storage, out = outputs + item * kOutputs, used = 1;
#define READ(T) T##_0 = input<T>(in, index += 37), T##_1 = input<T>(in, index += item);
    SCALARS(READ)
#define PAIR(T) T##x2_0 = {T##_0, T##_1}, T##x2_1 = {input<T>(in, item), T##_0};
    PAIR(u16) PAIR(i16) PAIR(f16) PAIR(f32)
    for (u64 &word : arrays->words) word = input<u64>(in, ++index);
  }

  INLINE void finish() {
    for (u64 word : arrays->words) note(word);
    note(u32_0);
    *out = hash;
  }
};

#include "kernel.h"

#ifdef __AMDGCN__
#define SHARED __attribute__((address_space(3)))
SHARED u64 shared[kItems] __attribute__((loader_uninitialized));

INLINE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <class T> INLINE u32 through_lds(u32 item, u32 value, u32 from) {
  SHARED T *cells = (SHARED T *)shared;
  cells[item] = T(value * 0x100000001);
  barrier();
  const u32 result = cells[from % kItems] + cells[from % 64 + 5] + cells[from % 64 + 9];
  barrier();
  return result;
}

template <int kind, int n> INLINE u32 exchange(u32 item, u32 value, u32 other) {
  SHARED u32 *words = (SHARED u32 *)shared;
  switch (kind) {
  case 0: return through_lds<i8>(item, value, other);
  case 1: return through_lds<u16>(item, value, item + n);
  case 2: return through_lds<u32>(item, value, item / 16 * n);
  case 3: return through_lds<u64>(item, value, other);
  case 4: return __builtin_amdgcn_ds_bpermute(4 * (item & 32 | other % 32), value);
  case 5: return __builtin_amdgcn_ds_swizzle(value, 0x1f | n % 32 << 10);
  case 6: return value + __builtin_amdgcn_update_dpp(other, value, 0x111 + n % 15, 15, 15, n >> 4 & 1);
  case 7: return __builtin_amdgcn_update_dpp(other, value, n % 256, 15, n >> 8 & 15, false);
  case 8: return __builtin_amdgcn_readlane(value, n % 32);
  case 9: return __builtin_amdgcn_uicmp(value, other, 36) >> (item % WAVE & 32);
  }
  words[item] = n;
  barrier();
  if (kind == 10) __atomic_fetch_add(&words[other % 8], value, __ATOMIC_RELAXED);
  else __atomic_fetch_max(&words[other % 8], value, __ATOMIC_RELAXED);
  barrier();
  value = words[item % 8];
  barrier();
  return value;
}

extern "C" __attribute__((amdgpu_kernel, visibility("default"))) void kernel(const u32 *__restrict in, u32 *__restrict out) {
  const u32 item = __builtin_amdgcn_workitem_id_x();
  Arrays arrays;
  State s;
  s.start(in, item, &arrays, out);
#define PHASE(phase) phase(s, in);
#define EXCHANGE(kind, n) s.note(s.u32_0 = V(0, exchange<kind, n>(item, s.hash, s.u32_1)));
  STEPS
  s.finish();
}
#else
#include <stdio.h>

State states[kItems];

template <class T> u32 through_lds(u32 from) {
  const auto cell = [](u32 item) { return T(states[item].hash * 0x100000001); };
  return cell(from % kItems) + cell(from % 64 + 5) + cell(from % 64 + 9);
}

u32 exchange(int kind, u32 n, u32 item, u32 wave) {
  const u32 value = states[item].hash, other = states[item].u32_1, shift = 1 + n % 15;
  u32 result = kind == 9 ? 0 : n;
  switch (kind) {
  case 0: return through_lds<i8>(other);
  case 1: return through_lds<u16>(item + n);
  case 2: return through_lds<u32>(item / 16 * n);
  case 3: return through_lds<u64>(other);
  case 4: return states[item & ~31 | other % 32].hash;
  case 5: return states[item ^ n % 32].hash;
  case 6: return value + (item % 16 >= shift ? states[item - shift].hash : n & 16 ? 0 : other);
  case 7: return n >> 8 >> item / 4 % 4 & 1 ? states[item & ~3 | n >> item % 4 * 2 & 3].hash : other;
  case 8: return states[item / wave * wave + n % 32].hash;
  case 9:
    for (u32 lane = 0; lane < 32; ++lane)
      result |= u32(states[item & ~31 | lane].hash < states[item & ~31 | lane].u32_1) << lane;
    return result;
  }
  for (const State &s : states)
    if (s.u32_1 % 8 == item % 8) result = kind == 10 ? result + s.hash : max(result, s.hash);
  return result;
}

// Writes the outputs for waves of 32 lanes, and then for 64.
int main(int, char **arguments) {
  alignas(8) static u32 in[kInputs];
  static Arrays arrays[kItems];
  if (fread(in, sizeof in, 1, fopen(arguments[1], "rb")) != 1) return 1;
  FILE *outputs = fopen(arguments[2], "wb");
  for (u32 wave = 32; wave <= 64; wave *= 2) {
    u32 got[kItems], out[kItems * kOutputs] = {};
#define EACH for (u32 item = 0; item < kItems; ++item)
#define PHASE(phase) EACH phase(states[item], in);
#define EXCHANGE(kind, n)                                                                          \
  EACH got[item] = exchange(kind, n, item, wave);                                                  \
  EACH states[item].note(states[item].u32_0 = states[item].traced(0, got[item]));
    EACH states[item].start(in, item, &arrays[item], out);
    STEPS
    EACH states[item].finish();
    fwrite(out, sizeof out, 1, outputs);
  }
}
#endif
