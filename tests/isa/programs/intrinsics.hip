// HIP's intrinsics: votes and shuffles among some of a wave's lanes, bits, conversions, and
// every atomic on both memories.
#include "common.h"

#include <utility>

// HIP 5.2's header writes these two with intrinsics that later compilers have dropped.
#if __clang_major__ > 15
#define atomicInc(at, limit) __builtin_amdgcn_atomic_inc32(at, limit, __ATOMIC_RELAXED, "agent")
#define atomicDec(at, limit) __builtin_amdgcn_atomic_dec32(at, limit, __ATOMIC_RELAXED, "agent")
#endif

constexpr int kItems = 192, kExchanges = 11;

__global__ void exchange(const unsigned *in, uint64_t *out, int *wave) {
  const int t = threadIdx.x;
  const unsigned value = in[t];
  *wave = warpSize, out += t * kExchanges;
  out[0] = __shfl(value, value % 8, 8);
  out[1] = __shfl_up(value, 3, 16);
  out[2] = __shfl_down(value * 1e3, 5);
  out[3] = __shfl_xor((unsigned long long)value << 20, 9);
  out[4] = __syncthreads_count(value & 1);
  out[5] = __syncthreads_and(value != in[77]) + 2 * __syncthreads_or(value == in[77]);
  out[6] = __lane_id();
  out[7] = out[8] = out[9] = out[10] = 0;
  if (value % 3 == 0) return;
  out[7] = __ballot(value & 4) & ~0ull >> (64 - warpSize), out[8] = __all(value % 3), out[9] = __any(value % 50 == 1);
  out[10] = __builtin_amdgcn_readfirstlane(t);
}

void exchanges() {
  const auto in = Random(1).integers<unsigned>(kItems, 0, 1 << 30);
  DeviceArray d_in(in);
  DeviceArray<uint64_t> out(kItems * kExchanges);
  DeviceArray<int> d_wave(1);
  exchange<<<1, kItems>>>(d_in.get(), out.get(), d_wave.get());
  const uint64_t wave = d_wave.download()[0], odd = std::count_if(in.begin(), in.end(), [](auto it) { return it & 1; });
  std::vector<uint64_t> want;
  for (unsigned t = 0; t < kItems; ++t) {
    uint64_t ballot = 0, any = 0, first = 0, active = in[t] % 3 != 0;
    for (unsigned lane = wave; active && lane--;)
      if (const unsigned other = t / wave * wave + lane; in[other] % 3)
        ballot |= uint64_t(in[other] >> 2 & 1) << lane, any |= in[other] % 50 == 1, first = other;
    want.insert(want.end(), {in[t / 8 * 8 + in[t] % 8], in[t % 16 < 3 ? t : t - 3],
                             in[t % wave + 5 < wave ? t + 5 : t] * 1000ull, uint64_t(in[t ^ 9]) << 20, odd, 2,
                             t % wave, ballot, active, any, first});
  }
  expect_equal("exchanges", out.download(), want);
}

#ifdef __HIP_DEVICE_COMPILE__
#define EITHER(device, host) device
#else
#define EITHER(device, host) host
#endif

BOTH uint32_t bits(float value) { return __builtin_bit_cast(uint32_t, value); }

struct Bits {
  BOTH uint64_t operator()(const uint64_t *in, int i) const {
    const uint64_t x = in[i] >> in[i + 1] % 64, y = in[i + 2];
    const uint32_t a = x, b = y, c = y >> 32;
    const uint64_t pair = uint64_t(b) << 32 | a;
    const double real = int64_t(x ^ -(y & 1)) * 0x1p-40;
    switch (i % 13) {
    case 0: return EITHER(__ffsll((long long)(x << 9)), __builtin_ffsll(x << 9));
    case 1: return EITHER(__clzll(x), x ? __builtin_clzll(x) : 64);
    case 2: return EITHER(__brevll(x), __builtin_bitreverse64(x));
    case 3: return EITHER(__byte_perm(a, b, 0x0527), uint32_t(pair >> 56 | (a >> 8 & 0xff00) | (b << 8 & 0xff0000) | a << 24));
    case 4: return EITHER(__funnelshift_r(a, b, c), uint32_t(pair >> c % 32));
    case 5: return EITHER(__mul64hi(x, y), __int128(int64_t(x)) * int64_t(y) >> 64);
    case 6: return EITHER(uint32_t(__umul24(a, b)), (a & 0xffffff) * (b & 0xffffff));
    case 7: return EITHER(__mulhi(a, b), int64_t(int(a)) * int(b) >> 32);
    case 8: return EITHER(__usad(a, b, c), (a > b ? a - b : b - a) + c);
    case 9: return EITHER(__bitextract_u64(y, c % 40, a % 20), y >> c % 40 & (1 << a % 20) - 1);
    case 10: return EITHER(__float2int_rd(real), int(std::floor(float(real))));
    case 11: return EITHER(__double2ll_ru(real), int64_t(std::ceil(real)));
    default: return bits(EITHER(__saturatef(real), std::clamp(float(real), 0.f, 1.f)) + 0);
    }
  }
};

struct Cells {
  int sub = 0, min = 0, max = 0;
  unsigned all = ~0u, any = 0, odd = 0, up = 0, down = 0, swapped = 0, taken = 0;
  unsigned long long least = ~0ull, most = 0, flipped = 0, product = 1;
  float single = 0, lowest = 0;
  double twice = 0, highest = 0;
};

__device__ void update(Cells &c, int v) {
  const unsigned long long wide = v * 0x123456789ull;
  atomicSub(&c.sub, v), atomicMin(&c.min, v), atomicMax(&c.max, v);
  atomicAnd(&c.all, ~(1u << (v & 21))), atomicOr(&c.any, 1u << (v & 13)), atomicXor(&c.odd, v);
  atomicInc(&c.up, 40), atomicDec(&c.down, 40), atomicAdd(&c.taken, atomicExch(&c.swapped, v));
  atomicMin(&c.least, wide), atomicMax(&c.most, wide), atomicXor(&c.flipped, wide);
  for (unsigned long long seen = 0, old = 1; old != seen;) seen = old, old = atomicCAS(&c.product, seen, seen * (v | 1));
  atomicAdd(&c.single, float(v)), atomicMin(&c.lowest, float(v));
  atomicAdd(&c.twice, double(v)), atomicMax(&c.highest, double(v));
}

// The first cells are updated where they lie, and the second in LDS.
__global__ void atomics(const int *in, Cells *cells) {
  extern __shared__ Cells shared[];
  update(cells[0], in[global_index()]);
  if (blockIdx.x > 0) return;
  if (threadIdx.x == 0) *shared = Cells();
  __syncthreads();
  for (int i = threadIdx.x; i < 4 * kItems; i += kItems) update(*shared, in[i]);
  __syncthreads();
  if (threadIdx.x == 0) cells[1] = *shared;
}

int main() {
  exchanges();
  std::vector<uint64_t> words(4000);
  std::generate(words.begin(), words.end(), [random = Random(2)]() mutable { return random.bits64(); });
  expect_same("bits", words.size() - 2, words, Bits());

  const auto in = Random(3).integers<int>(4 * kItems, -9999, 9999);
  DeviceArray d_in(in);
  DeviceArray cells{std::vector<Cells>(2)};
  atomics<<<4, kItems, sizeof(Cells)>>>(d_in.get(), cells.get());
  Cells c;
  for (int v : in) {
    const unsigned long long wide = v * 0x123456789ull;
    c.sub -= v, c.min = std::min(c.min, v), c.max = std::max(c.max, v), c.taken += v;
    c.all &= ~(1u << (v & 21)), c.any |= 1u << (v & 13), c.odd ^= v, c.up = (c.up + 1) % 41, c.down = (c.down + 40) % 41;
    c.least = std::min(c.least, wide), c.most = std::max(c.most, wide), c.flipped ^= wide, c.product *= v | 1;
  }
  c.single = c.twice = -c.sub, c.lowest = c.min, c.highest = c.max;
  const auto fields = [](Cells cells) {
    cells.taken += std::exchange(cells.swapped, 0);
    return std::vector((uint32_t *)&cells, (uint32_t *)(&cells + 1));
  };
  for (const Cells &got : cells.download()) expect_equal("atomics", fields(got), fields(c));
  return pass();
}
