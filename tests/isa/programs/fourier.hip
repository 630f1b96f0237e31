// A Stockham FFT in both precisions against the definition, and a number-theoretic transform.
#include "common.h"

#include <complex>

constexpr int N = 512;

template <class T, class Pair> __global__ void fft(Pair *data) {
  extern __shared__ double2 memory[];
  Pair *from = reinterpret_cast<Pair *>(memory), *to = from + N;
  const int i = threadIdx.x;
  data += blockIdx.x * N;
  from[i] = data[i], from[i + N / 2] = data[i + N / 2];
  for (int span = 1; span < N; span *= 2) {
    __syncthreads();
    const int k = i % span;
    const T angle = -T(M_PI) * k / span, c = cos(angle), s = sin(angle);
    const Pair a = from[i], b = from[i + N / 2], turned{b.x * c - b.y * s, b.x * s + b.y * c};
    to[2 * i - k] = a + turned, to[2 * i - k + span] = a - turned;
    Pair *const old = from;
    from = to, to = old;
  }
  __syncthreads();
  data[i] = from[i], data[i + N / 2] = from[i + N / 2];
}

template <class T, class Pair> void check_fft(double tolerance) {
  const auto in = Random(1).reals<T>(3 * 2 * N, -1, 1);
  DeviceArray<T> data(in);
  fft<T><<<3, N / 2, 2 * N * sizeof(Pair)>>>(reinterpret_cast<Pair *>(data.get()));
  expect_near("fft", data.download(), on_host(in.size(), in, [](const T *in, int i) {
                std::complex<double> sum;
                for (int n = 0, row = i / (2 * N) * 2 * N; n < N; ++n)
                  sum += std::complex<double>(in[row + 2 * n], in[row + 2 * n + 1]) *
                         std::polar(1.0, -2 * M_PI * (i / 2 * n % N) / N);
                return i % 2 ? sum.imag() : sum.real();
              }), tolerance);
}

constexpr uint64_t kPrime = 998244353;

BOTH uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent; exponent /= 2, base = base * base % kPrime)
    if (exponent % 2) result = result * base % kPrime;
  return result;
}

// Across the lanes, from bit-reversed order.
__global__ void ntt(uint32_t *data) {
  const unsigned lane = threadIdx.x % 32;
  uint64_t value = data[threadIdx.x - lane + (__brev(lane) >> 27)];
  for (int span = 1; span < 32; span *= 2) {
    if (lane & span) value = value * power(3, (kPrime - 1) / (2 * span) * (lane % span)) % kPrime;
    const uint64_t other = __shfl_xor(uint32_t(value), span);
    value = (lane & span ? other + kPrime - value : other + value) % kPrime;
  }
  data[threadIdx.x] = value;
}

int main() {
  check_fft<float, float2>(1e-4);
  check_fft<double, double2>(1e-12);
  const auto in = Random(2).integers<uint32_t>(160, 0, kPrime - 1);
  DeviceArray<uint32_t> data(in);
  ntt<<<1, 160>>>(data.get());
  expect_equal("ntt", data.download(), on_host(160, in, [](const uint32_t *in, int i) {
                 uint64_t sum = 0;
                 for (int n = 0; n < 32; ++n) sum += in[i / 32 * 32 + n] * power(3, (kPrime - 1) / 32 * n * i) % kPrime;
                 return uint32_t(sum % kPrime);
               }));
  return pass();
}
