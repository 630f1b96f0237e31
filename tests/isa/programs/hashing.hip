// SHA-256 and CRC-32 against published vectors, and an open-addressed table built by compare-and-swap.
#include "common.h"

#include <map>

__constant__ uint32_t round_keys[64];

__device__ uint32_t rotr(uint32_t x, int n) { return x >> n | x << (32 - n); }

// One message of at most 55 bytes for each thread.
__global__ void sha256(const uint8_t *text, const int *starts, uint32_t *digests) {
  const int i = global_index(), length = starts[i + 1] - starts[i];
  uint32_t w[64] = {};
  for (int j = 0; j <= length; ++j)
    w[j / 4] |= (j < length ? text[starts[i] + j] : 0x80u) << (24 - j % 4 * 8);
  w[15] = 8 * length;
  for (int j = 16; j < 64; ++j)
    w[j] = w[j - 16] + w[j - 7] + (rotr(w[j - 15], 7) ^ rotr(w[j - 15], 18) ^ w[j - 15] >> 3) +
           (rotr(w[j - 2], 17) ^ rotr(w[j - 2], 19) ^ w[j - 2] >> 10);
  const uint32_t first[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                             0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
  uint32_t s[8];
  memcpy(s, first, sizeof s);
  for (int j = 0; j < 64; ++j) {
    const uint32_t t = s[7] + (rotr(s[4], 6) ^ rotr(s[4], 11) ^ rotr(s[4], 25)) +
                       (s[4] & s[5] ^ ~s[4] & s[6]) + round_keys[j] + w[j];
    const uint32_t u = (rotr(s[0], 2) ^ rotr(s[0], 13) ^ rotr(s[0], 22)) +
                       (s[0] & s[1] ^ s[0] & s[2] ^ s[1] & s[2]);
    for (int k = 7; k > 0; --k) s[k] = s[k - 1];
    s[4] += t, s[0] = t + u;
  }
  for (int k = 0; k < 8; ++k) digests[8 * i + k] = s[k] + first[k];
}

__global__ void crc32(const uint8_t *text, const int *starts, int count, uint32_t *sums) {
  __shared__ uint32_t table[256];
  uint32_t entry = threadIdx.x, sum = ~0u;
  for (int bit = 0; bit < 8; ++bit) entry = entry >> 1 ^ (entry & 1 ? 0xedb88320 : 0);
  table[threadIdx.x] = entry;
  __syncthreads();
  if (threadIdx.x >= count) return;
  for (int j = starts[threadIdx.x]; j < starts[threadIdx.x + 1]; ++j)
    sum = table[uint8_t(sum ^ text[j])] ^ sum >> 8;
  sums[threadIdx.x] = ~sum;
}

using Key = unsigned long long;
constexpr int kSlots = 1021;

__global__ void count_keys(const Key *keys, Key *slots, int *counts) {
  const Key key = keys[global_index()];
  for (Key slot = key * 0x9e3779b97f4a7c15 % kSlots;; slot = (slot + 1) % kSlots) {
    const Key found = atomicCAS(&slots[slot], 0, key);
    if (found == 0 || found == key) return void(atomicAdd(&counts[slot], 1));
  }
}

int main() {
  // The fractions of the cube roots of the first primes.
  std::vector<uint32_t> roots;
  for (int n = 2, d; roots.size() < 64; ++n) {
    for (d = 2; n % d; ++d) {}
    if (d == n) roots.push_back(uint64_t(std::cbrt(double(n)) * 0x1p32));
  }
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(round_keys), roots.data(), 256));
  const std::string text = "abc123456789";
  DeviceArray<uint8_t> d_text(std::vector<uint8_t>(text.begin(), text.end()));
  DeviceArray<int> starts(std::vector<int>{0, 0, 3, 12});
  DeviceArray<uint32_t> digests(16), sums(3);
  sha256<<<1, 2>>>(d_text.get(), starts.get(), digests.get());
  crc32<<<1, 256>>>(d_text.get(), starts.get(), 3, sums.get());
  expect_equal("sha256", digests.download(),
               {0xe3b0c442, 0x98fc1c14, 0x9afbf4c8, 0x996fb924, 0x27ae41e4, 0x649b934c, 0xa495991b, 0x7852b855,
                0xba7816bf, 0x8f01cfea, 0x414140de, 0x5dae2223, 0xb00361a3, 0x96177a9c, 0xb410ff61, 0xf20015ad});
  expect_equal("crc32", sums.download(), {0, 0x352441c2, 0xcbf43926});

  auto keys = Random(1).integers<Key>(8192, 1, 800);
  std::map<Key, int> wanted, got;
  for (Key &key : keys) ++wanted[key *= 0x100000001b3];
  DeviceArray<Key> d_keys(keys), slots(std::vector<Key>(kSlots, 0));
  DeviceArray<int> counts(std::vector<int>(kSlots, 0));
  count_keys<<<64, 128>>>(d_keys.get(), slots.get(), counts.get());
  const auto tally = counts.download();
  int slot = 0;
  for (Key key : slots.download())
    if (const int count = tally[slot++]) got[key] = count;
  expect_equal("table", got == wanted, true);
  return pass();
}
