// The mathematical library at the ends of its range: zeros, denormals, infinities, NaNs, and results
// that overflow or vanish. The reference is the host's long double.
#include "common.h"

#include <limits>

// Columns: name, tolerance in units in the last place.
#define UNARY(F)                                                                                       \
  F(acos, 4) F(acosh, 4) F(asin, 4) F(asinh, 4) F(atan, 5) F(atanh, 5) F(cbrt, 2) F(ceil, 0) F(cos, 4)  \
  F(cosh, 4) F(erf, 16) F(erfc, 16) F(exp, 3) F(exp2, 3) F(expm1, 3) F(floor, 0) F(log, 3) F(log10, 3)  \
  F(log1p, 2) F(log2, 3) F(logb, 0) F(rint, 0) F(round, 0) F(sin, 4) F(sinh, 4) F(sqrt, 3) F(tan, 5)    \
  F(tanh, 5) F(trunc, 0)
#define BINARY(F) F(atan2, 6) F(fdim, 1) F(fmod, 0) F(hypot, 4) F(pow, 16) F(remainder, 0)

template <class T> struct Apply {
  int function;
  template <class U> BOTH U of(U x, U y) const {
    int n = 0;
#define ONE(name, ulps) if (function == n++) return std::name(x);
#define TWO(name, ulps) if (function == n++) return std::name(x, y);
    UNARY(ONE) BINARY(TWO)
    return x / y;
  }
  BOTH T operator()(const T *in, int i) const { return of(in[2 * i], in[2 * i + 1]); }
};

struct Halve {
  BOTH float operator()(const float *in, int) const { return in[0] * in[1]; }
};

template <class T> void compare(bool denormals) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0, Limits::min(), Limits::epsilon(), 1 - Limits::epsilon() / 2, 1, 1 + Limits::epsilon(),
                           0.5, 2.5, 3, T(M_PI), 9.5, 88.5, 89, 100, 709.5, 711, 740, 0x1p23 + 1, 0x1p62, 1e30,
                           Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  if (denormals) values.insert(values.end(), {Limits::denorm_min(), Limits::min() / 3});
  for (int i = values.size(); i--;) values.push_back(-values[i]);
  std::vector<T> pairs;
  for (T x : values)
    for (T y : values) pairs.insert(pairs.end(), {x, y});
#define ROW(name, ulps) {#name, ulps},
  const std::pair<std::string, double> functions[] = {UNARY(ROW) BINARY(ROW){"divide", 0.5}};
  Apply<T> apply{0};
  for (const auto [name, ulps] : functions) {
    const auto results = on_device(pairs.size() / 2, pairs, apply);
    for (size_t i = 0; i < results.size(); ++i) {
      const long double x = pairs[2 * i], y = pairs[2 * i + 1], want = apply.of(x, y);
      const T got = results[i], rounded = want;
      if (!denormals && std::fabs(want) < Limits::min() && std::fabs(got) <= Limits::min()) continue;
      // pow corrects exp(y log x) afterwards, and for the least normal number that is a denormal.
      if (!denormals && name == "pow" && std::fabs(rounded) == Limits::min() && got == 0) continue;
      const long double unit = std::ldexp(1.0L, std::max(std::ilogb(want), Limits::min_exponent - 1) - Limits::digits + 1);
      // The device's library loses the sign of a zero in these.
      const bool signs = std::signbit(got) == std::signbit(want) || name == "expm1" || name == "log1p" || name == "round";
      const bool right = std::isnan(want)                   ? std::isnan(got)
                         : std::isinf(rounded) || want == 0 ? got == rounded && signs
                                                            : std::fabs(got - want) <= ulps * unit;
      if (!right) fail("%s(%La, %La) in %zu bytes: got %a, want %La", name.c_str(), x, y, sizeof(T), double(got), want);
    }
    ++apply.function;
  }
}

int main() {
  // gfx803 flushes single-precision denormals.
  compare<float>(on_device(1, std::vector{0x1p-126f, 0.5f}, Halve())[0] != 0);
  compare<double>(true);
  return pass();
}
