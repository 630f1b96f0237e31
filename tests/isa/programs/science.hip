// The device's mathematical library at work: options, orbits, special functions and rays.
#include "common.h"

template <class T> struct BlackScholes {
  BOTH T operator()(const T *in, int i) const {
    const T spot = 50 + 100 * in[i], years = T(0.1) + in[i + 1], spread = T(0.3) * sqrt(years);
    const T d = (log(spot / 100) + T(0.05) * years) / spread + spread / 2;
    return spot * erfc(-d * T(M_SQRT1_2)) / 2 - 50 * exp(T(-0.05) * years) * erfc((spread - d) * T(M_SQRT1_2));
  }
};

template <class T> struct Kepler {
  BOTH T operator()(const T *in, int i) const {
    const T mean = 3 * in[i], e = T(0.8) * in[i + 1];
    T angle = mean, step = 1;
    for (int n = 0; n < 50 && fabs(step) > T(1e-6); ++n) angle -= step = (angle - e * sin(angle) - mean) / (1 - e * cos(angle));
    return atan2(sqrt(1 - e * e) * sin(angle), cos(angle) - e);
  }
};

template <class T> struct Special {
  BOTH T operator()(const T *in, int i) const {
    // The product is exact, so fusing it changes nothing.
    const T x = in[i] + T(0.01), y = 8 * in[i + 1] + 1;
    switch (i % 12) {
    case 0: return lgamma(y);
    case 1: return tgamma(x);
    case 2: return cbrt(-y);
    case 3: return pow(y, -3 * x);
    case 4: return tanh(x) + asinh(y);
    case 5: return expm1(x) * log1p(y);
    case 6: return fmod(y * 1024, x) + remainder(y, x);
    case 7: return hypot(x, y);
    case 8: return sin(ldexp(y, i % 100));
    case 9: return acos(x / 2) + tan(x);
    case 10: return round(y) + ilogb(x) + log10(y);
    default: return exp2(y) / cosh(y);
    }
  }
};

// Recursive, so it needs a stack.
template <class T> struct Mirrors {
  BOTH __attribute__((noinline)) static T trace(const T *walls, T x, T speed, int depth) {
    if (depth == 0) return x;
    return trace(walls + 1, x + speed * *walls, -speed / 2, depth - 1) / (1 + *walls);
  }
  BOTH T operator()(const T *in, int i) const { return trace(in + i, 0, 1, i % 7); }
};

template <template <class> class F> void compare(const char *name) {
  const auto singles = Random(1).reals<float>(1010, 0, 1);
  const auto doubles = Random(2).reals<double>(1010, 0, 1);
  expect_near(name, on_device(1000, singles, F<float>()), on_host(1000, singles, F<float>()), 1e-4);
  expect_near(name, on_device(1000, doubles, F<double>()), on_host(1000, doubles, F<double>()), 1e-11);
}

int main() {
  compare<BlackScholes>("options");
  compare<Kepler>("orbits");
  compare<Special>("special");
  compare<Mirrors>("mirrors");
  return pass();
}
