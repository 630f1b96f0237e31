// The moments of each of rocRAND's generators under each kind of distribution.
#include "check.h"

#include <rocrand/rocrand.h>

constexpr int n = 1 << 16;

double real(double value) { return value; }

double real(half value) {
  const int bits = __builtin_bit_cast(uint16_t, value), exponent = bits >> 10 & 31;
  return std::ldexp(bits % 1024 + (exponent ? 1024 : 0), std::max(exponent, 1) - 25) * (bits >> 15 ? -1 : 1);
}

// The limits are many standard errors wide.
template <class T, class Draw> void expect_moments(const std::string &name, double mean, double variance, Draw draw) {
  DeviceArray<T> out(n);
  CHECK_STATUS(draw(out.get()));
  double sum = 0, squares = 0;
  for (T value : out.download()) sum += real(value) - mean, squares += std::pow(real(value) - mean, 2);
  expect_near((name + " mean").c_str(), sum / n / std::sqrt(variance), 0, 0.025);
  expect_near((name + " variance").c_str(), squares / n / variance, 1, 0.05);
}

int main() {
  for (auto kind : {ROCRAND_RNG_PSEUDO_XORWOW, ROCRAND_RNG_PSEUDO_MRG32K3A, ROCRAND_RNG_PSEUDO_MTGP32,
                    ROCRAND_RNG_PSEUDO_PHILOX4_32_10, ROCRAND_RNG_QUASI_SOBOL32}) {
    rocrand_generator g;
    CHECK_STATUS(rocrand_create_generator(&g, kind));
    const auto name = std::to_string(kind);
    expect_moments<uint8_t>(name + " bytes", 127.5, 65535 / 12.0, [&](auto *out) { return rocrand_generate_char(g, out, n); });
    expect_moments<double>(name + " uniform", 0.5, 1 / 12.0, [&](auto *out) { return rocrand_generate_uniform_double(g, out, n); });
    expect_moments<float>(name + " normal", 3, 4, [&](auto *out) { return rocrand_generate_normal(g, out, n, 3, 2); });
    // Not normal halves: in Debian's build, the sine of any finite half is a NaN.
    expect_moments<half>(name + " half", 0.5, 1 / 12.0, [&](auto *out) { return rocrand_generate_uniform_half(g, out, n); });
    expect_moments<double>(name + " log-normal", std::exp(0.02), std::expm1(0.04) * std::exp(0.04),
                           [&](auto *out) { return rocrand_generate_log_normal_double(g, out, n, 0, 0.2); });
    expect_moments<unsigned>(name + " Poisson", 40, 40, [&](auto *out) { return rocrand_generate_poisson(g, out, n, 40); });
    CHECK_STATUS(rocrand_destroy_generator(g));
  }
  return pass();
}
