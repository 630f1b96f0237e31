// The work of bench.hip and libraries.hip on one CPU core.
// Build with: cc -O3 -march=native -fopenmp-simd -fno-math-errno -c bench_native.c
#include "native.h"

#include <math.h>

void native_saxpy(int n, float a, const float *x, float *y) {
  for (int i = 0; i < n; ++i)
    y[i] = a * x[i] + y[i];
}

static void multiply_tile(const float *a, const float *b, float *c, int row, int col) {
  float sum[TILE][TILE] = {{0}}, tile_a[TILE][TILE], tile_b[TILE][TILE];
  for (int base = 0; base < SIDE; base += TILE) {
    for (int i = 0; i < TILE; ++i)
      for (int j = 0; j < TILE; ++j) {
        tile_a[i][j] = a[(row + i) * SIDE + base + j];
        tile_b[i][j] = b[(base + i) * SIDE + col + j];
      }
    for (int i = 0; i < TILE; ++i)
      for (int k = 0; k < TILE; ++k) {
#pragma omp simd
        for (int j = 0; j < TILE; ++j)
          sum[i][j] += tile_a[i][k] * tile_b[k][j];
      }
  }
  for (int i = 0; i < TILE; ++i)
    for (int j = 0; j < TILE; ++j)
      c[(row + i) * SIDE + col + j] = sum[i][j];
}

void native_matmul(const float *a, const float *b, float *c) {
  for (int row = 0; row < SIDE; row += TILE)
    for (int col = 0; col < SIDE; col += TILE)
      multiply_tile(a, b, c, row, col);
}

uint32_t native_reduce(int n, const uint32_t *values) {
  uint32_t sum = 0;
  for (int i = 0; i < n; ++i)
    sum += values[i];
  return sum;
}

void native_stencil(int side, const float *restrict in, float *restrict out) {
  for (int y = 1; y < side - 1; ++y)
    for (int i = y * side + 1; i < (y + 1) * side - 1; ++i)
      out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
}

void native_hash(int n, const uint32_t *restrict in, uint32_t *restrict out) {
  for (int i = 0; i < n; ++i) {
    uint32_t h = in[i];
    for (int round = 0; round < HASH_ROUNDS; ++round) {
      h = (h ^ h >> 16) * 0x85ebca6b;
      h = (h ^ h >> 13) * 0xc2b2ae35;
      h = (h << 7 | h >> 25) + round;
    }
    out[i] = h;
  }
}

void native_nbody(int n, const double *bodies, double *accelerations) {
  const double *x = bodies, *y = x + n, *z = y + n, *mass = z + n;
  for (int i = 0; i < n; ++i) {
    double ax = 0, ay = 0, az = 0;
#pragma omp simd reduction(+ : ax, ay, az)
    for (int j = 0; j < n; ++j) {
      const double dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      const double squared = dx * dx + dy * dy + dz * dz + 1e-3;
      const double pull = mass[j] / (squared * sqrt(squared));
      ax += pull * dx, ay += pull * dy, az += pull * dz;
    }
    accelerations[i] = ax, accelerations[n + i] = ay, accelerations[2 * n + i] = az;
  }
}

// In fixed point with twelve bits of fraction, so that both sides count the same steps.
void native_mandelbrot(int side, int *steps) {
  for (int i = 0; i < side * side; ++i) {
    const int cx = i % side * 12288 / side - 8192, cy = i / side * 12288 / side - 6144;
    int x = 0, y = 0, step = 0;
    for (; step < ESCAPE_LIMIT && x * x + y * y <= 4 << 24; ++step) {
      const int next = ((x * x - y * y) >> 12) + cx;
      y = (x * y >> 11) + cy;
      x = next;
    }
    steps[i] = step;
  }
}

void native_histogram(int n, const uint32_t *restrict values, uint32_t *restrict bins) {
  for (int i = 0; i < n; ++i)
    ++bins[values[i] % BINS];
}

// Philox 4x32-10 (Salmon and others, SC 2011), counting from zero.
void native_philox(int n, uint64_t seed, uint32_t *out) {
  for (int i = 0; i < n / 4; ++i) {
    uint32_t a = i, b = 0, c = 0, d = 0, low_key = seed, high_key = seed >> 32;
    for (int round = 0; round < 10; ++round) {
      const uint64_t first = 0xd2511f53ull * a, second = 0xcd9e8d57ull * c;
      a = second >> 32 ^ b ^ low_key, b = second, c = first >> 32 ^ d ^ high_key, d = first;
      low_key += 0x9e3779b9, high_key += 0xbb67ae85;
    }
    out[4 * i] = a, out[4 * i + 1] = b, out[4 * i + 2] = c, out[4 * i + 3] = d;
  }
}

// A radix sort, lowest byte first.
void native_sort(int n, const uint32_t *in, uint32_t *spare, uint32_t *out) {
  for (int shift = 0; shift < 32; shift += 8) {
    uint32_t *to = shift % 16 == 0 ? spare : out;
    int starts[257] = {0};
    for (int i = 0; i < n; ++i)
      ++starts[1 + (in[i] >> shift & 255)];
    for (int digit = 0; digit < 256; ++digit)
      starts[digit + 1] += starts[digit];
    for (int i = 0; i < n; ++i)
      to[starts[in[i] >> shift & 255]++] = in[i];
    in = to;
  }
}

void native_csrmv(int rows, const int *starts, const int *columns, const float *values,
                  const float *x, float *y) {
  for (int row = 0; row < rows; ++row) {
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; ++i)
      sum += values[i] * x[columns[i]];
    y[row] = sum;
  }
}
