// Wide integers: primality through 128-bit products, long multiplication, division and digits.
#include "common.h"

using Wide = unsigned __int128;

// Montgomery's product, for an odd modulus below 2^63.
BOTH uint64_t product(uint64_t a, uint64_t b, uint64_t modulus, uint64_t inverse) {
  const Wide whole = Wide(a) * b;
  const uint64_t result = (whole + Wide(uint64_t(whole) * -inverse) * modulus) >> 64;
  return result >= modulus ? result - modulus : result;
}

struct Fermat {
  BOTH int operator()(const uint64_t *in, int i) const {
    const uint64_t n = in[i] >> 1 | 1, one = -n % n;
    uint64_t inverse = n, result = one, base = 2 * one % n;
    for (int step = 0; step < 5; ++step) inverse *= 2 - n * inverse;
    for (uint64_t exponent = n - 1; exponent; exponent /= 2, base = product(base, base, n, inverse))
      if (exponent % 2) result = product(result, base, n, inverse);
    return result == one;
  }
};

struct Schoolbook {
  BOTH uint32_t operator()(const uint64_t *in, int i) const {
    uint32_t a[8], b[8], c[16] = {};
    memcpy(a, in + i / 16, sizeof a), memcpy(b, in + i / 16 + 4, sizeof b);
    for (int j = 0; j < 8; ++j) {
      uint64_t carry = 0;
      for (int k = 0; k < 8; ++k, carry >>= 32) c[j + k] = carry += uint64_t(a[j]) * b[k] + c[j + k];
      c[j + 8] = carry;
    }
    return c[i % 16];
  }
};

struct Euclid {
  BOTH int64_t operator()(const uint64_t *in, int i) const {
    int64_t a = in[i], b = int64_t(in[i + 1]) >> i % 60, x = 1, y = 0;
    while (b != 0) {
      const int64_t quotient = a / b, rest = a % b, next = x - quotient * y;
      a = b, b = rest, x = y, y = next;
    }
    return x ^ a;
  }
};

struct Digits {
  BOTH uint64_t operator()(const uint64_t *in, int i) const {
    char text[24];
    int length = 0;
    for (uint64_t n = in[i] >> i % 64; n; n /= 10) text[length++] = '0' + n % 10;
    uint64_t reversed = 0;
    for (int k = 0; k < length; ++k) reversed = reversed * 10 + (text[k] - '0');
    return reversed ^ uint64_t(double(in[i] >> 1)) ^ int64_t(float(int64_t(in[i]) >> 2));
  }
};

int main() {
  Random random(1);
  std::vector<uint64_t> in(1024);
  for (uint64_t &n : in) n = random.bits64();
  in[0] = ((1ull << 61) - 1) << 1;
  expect_equal("a Mersenne prime", on_device(1, in, Fermat())[0], 1);
  expect_same("fermat", 1000, in, Fermat());
  expect_same("schoolbook", 1000, in, Schoolbook());
  expect_same("euclid", 1000, in, Euclid());
  expect_same("digits", 1000, in, Digits());
  return pass();
}
