// Filters on bytes and shorts: colour, edges, a median, block matching and resampling.
#include "common.h"

constexpr int W = 101, H = 47;

struct Rgb {
  uint8_t r, g, b;
};

BOTH int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }
BOTH uint8_t at(const uint8_t *image, int x, int y) { return image[clamp(y, 0, H - 1) * W + clamp(x, 0, W - 1)]; }

struct Grey {
  BOTH uint8_t operator()(const Rgb *in, int i) const { return (77 * in[i].r + 150 * in[i].g + 29 * in[i].b) >> 8; }
};

struct Blend {
  BOTH uint32_t operator()(const uchar4 *in, int i) const {
    const uchar4 a = in[i], b = in[i + 1];
    const auto mix = [&](int x, int y) { return uint32_t(x * a.w + y * (255 - a.w) + 127) / 255; };
    return mix(a.z, b.z) | mix(a.y, b.y) << 8 | mix(a.x, b.x) << 16 | uint32_t(clamp(a.w + b.w, 0, 255)) << 24;
  }
};

struct Sobel {
  BOTH int16_t operator()(const uint8_t *in, int i) const {
    int16_t sum = 0;
    for (int d = -1; d <= 1; ++d) sum += (d ? 1 : 2) * (at(in, i % W + 1, i / W + d) - at(in, i % W - 1, i / W + d));
    return sum;
  }
};

struct Median {
  BOTH uint8_t operator()(const uint8_t *in, int i) const {
    uint8_t sorted[25];
    for (int n = 0, k; n < 25; ++n) {
      const uint8_t value = at(in, i % W + n % 5 - 2, i / W + n / 5 - 2);
      for (k = n; k > 0 && sorted[k - 1] > value; --k) sorted[k] = sorted[k - 1];
      sorted[k] = value;
    }
    return sorted[12];
  }
};

struct Match {
  BOTH int8_t operator()(const uint8_t *in, int i) const {
    unsigned least = ~0u;
    for (int shift = 0; shift < 6; ++shift) {
      unsigned cost = 0;
      for (int k = 0; k < 8; ++k) cost += __builtin_abs(in[i + k] - in[i + W + shift + k]);
      if ((cost << 8 | shift) < least) least = cost << 8 | shift;
    }
    return int8_t(least) - 3;
  }
};

// The weights are eighths, so every product is exact.
struct Enlarge {
  BOTH uint8_t operator()(const uint8_t *in, int i) const {
    const float x = i % 200 * 0.375f, y = i / 200 * 0.625f, u = x - floorf(x), v = y - floorf(y);
    const auto row = [&](int y) { return at(in, x, y) * (1 - u) + at(in, x + 1, y) * u; };
    return fminf(fmaxf(rintf(1.5f * (row(y) * (1 - v) + row(y + 1) * v) - 40), 0), 255);
  }
};

template <class Pixel> std::vector<Pixel> noise() {
  std::vector<Pixel> pixels(W * H);
  const auto bytes = Random(1).integers<uint8_t>(W * H * sizeof(Pixel), 0, 255);
  std::memcpy(static_cast<void *>(pixels.data()), bytes.data(), bytes.size());
  return pixels;
}

int main() {
  expect_same("grey", W * H, noise<Rgb>(), Grey());
  expect_same("blend", W * H - 1, noise<uchar4>(), Blend());
  expect_same("sobel", W * H, noise<uint8_t>(), Sobel());
  expect_same("median", W * H, noise<uint8_t>(), Median());
  expect_same("match", W * (H - 2), noise<uint8_t>(), Match());
  expect_same("enlarge", 200 * 70, noise<uint8_t>(), Enlarge());
  return pass();
}
