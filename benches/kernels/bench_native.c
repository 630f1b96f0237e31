// The work of bench.hip and libraries.hip on one CPU core. GCC 12 vectorises every twin but those of
// the histogram and the sort, whose stores may collide. To see that:
// cc -O3 -march=native -fopenmp-simd -fno-math-errno -fopt-info-vec -c bench_native.c
#include "native.h"

#include <math.h>

// glibc has a vector form, which its header declares only under -ffast-math.
__attribute__((simd("notinbranch"))) float expf(float);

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

// In fixed point with twelve bits of fraction, so that both sides count the same steps. Neighbouring
// points step together until the last has escaped.
void native_mandelbrot(int side, int *steps) {
  enum { POINTS = 32 };
  for (int first = 0; first < side * side; first += POINTS) {
    const int cy = first / side * 12288 / side - 6144;
    int cx[POINTS], x[POINTS] = {0}, y[POINTS] = {0}, taken[POINTS] = {0};
    for (int i = 0; i < POINTS; ++i)
      cx[i] = (first % side + i) * 12288 / side - 8192;
    for (int step = 0, any = 1; step < ESCAPE_LIMIT && any; ++step) {
      any = 0;
#pragma omp simd reduction(| : any)
      for (int i = 0; i < POINTS; ++i) {
        const int xx = x[i] * x[i], yy = y[i] * y[i], inside = -(xx + yy <= 4 << 24);
        y[i] ^= inside & (y[i] ^ ((x[i] * y[i] >> 11) + cy));
        x[i] ^= inside & (x[i] ^ (((xx - yy) >> 12) + cx[i]));
        taken[i] -= inside, any |= inside;
      }
    }
    for (int i = 0; i < POINTS; ++i)
      steps[first + i] = taken[i];
  }
}

// out[j] is the sum over i of factors[i] * rows[i][j], for HEAD columns.
static void combine_rows(int count, const float *factors, const float *rows, float *out) {
  float sum[HEAD] = {0};
  for (int i = 0; i < count; ++i) {
#pragma omp simd
    for (int j = 0; j < HEAD; ++j)
      sum[j] += factors[i] * rows[i * HEAD + j];
  }
  for (int j = 0; j < HEAD; ++j)
    out[j] = sum[j];
}

void native_attention(int heads, int length, const float *q, const float *k, const float *v,
                      float *out) {
  // The keys are transposed, a square at a time.
  float keys[length / HEAD][HEAD][HEAD], scores[length];
  for (int head = 0; head < heads * length * HEAD; head += length * HEAD) {
    for (int j = 0; j < length; ++j)
      for (int d = 0; d < HEAD; ++d)
        keys[j / HEAD][d][j % HEAD] = k[head + j * HEAD + d] / sqrtf(HEAD);
    for (int row = head; row < head + length * HEAD; row += HEAD) {
      for (int j = 0; j < length; j += HEAD)
        combine_rows(HEAD, q + row, keys[j / HEAD][0], scores + j);
      float top = -INFINITY, total = 0;
#pragma omp simd reduction(max : top)
      for (int j = 0; j < length; ++j)
        top = scores[j] > top ? scores[j] : top;
#pragma omp simd reduction(+ : total)
      for (int j = 0; j < length; ++j)
        total += scores[j] = expf(scores[j] - top);
      combine_rows(length, scores, v + head, out + row);
      for (int d = 0; d < HEAD; ++d)
        out[row + d] *= 1 / total;
    }
  }
}

// Each of sixteen lanes keeps its own sum, so that a block needs no sum across lanes.
void native_q4_matvec(int rows, int blocks, const Q4 *weights, const Q8 *x, float *y) {
  enum { LANES = QUANTS / 2 };
  int16_t values[blocks][QUANTS];
  float scales[blocks], offsets[blocks];
  for (int i = 0; i < blocks; ++i) {
    scales[i] = x[i].scale, offsets[i] = 8 * (float)x[i].sum;
    for (int j = 0; j < QUANTS; ++j)
      values[i][j] = x[i].values[j];
  }
  for (int row = 0; row < rows; ++row) {
    float sums[LANES] = {0}, sum = 0;
    for (int i = 0; i < blocks; ++i) {
      const Q4 *weight = &weights[row * blocks + i];
      const float scale = (float)weight->scale * scales[i];
#pragma omp simd
      for (int j = 0; j < LANES; ++j) {
        const int16_t pair = weight->pairs[j];
        sums[j] += scale * (int16_t)((pair & 15) * values[i][j] + (pair >> 4) * values[i][j + LANES]);
      }
      sum -= (float)weight->scale * offsets[i];
    }
    for (int j = 0; j < LANES; ++j)
      sum += sums[j];
    y[row] = sum;
  }
}

void native_scan(int n, const uint32_t *in, uint32_t *out) {
  uint32_t sum = 0;
#pragma omp simd reduction(inscan, + : sum)
  for (int i = 0; i < n; ++i) {
    sum += in[i];
#pragma omp scan inclusive(sum)
    out[i] = sum;
  }
}

void native_histogram(int n, const uint32_t *restrict values, uint32_t *restrict bins) {
  for (int i = 0; i < n; ++i)
    ++bins[values[i] % BINS];
}

// Philox 4x32-10 (Salmon and others, SC 2011), counting from zero. The products' low halves are
// computed apart, which spares the vector code a shuffle.
void native_philox(int n, uint64_t seed, uint32_t *out) {
  enum { COUNTERS = 64 };
  for (int start = 0; start < n / 4; start += COUNTERS, out += 4 * COUNTERS) {
    uint32_t a[COUNTERS], b[COUNTERS] = {0}, c[COUNTERS] = {0}, d[COUNTERS] = {0};
    uint32_t low_key = seed, high_key = seed >> 32;
    for (int i = 0; i < COUNTERS; ++i)
      a[i] = start + i;
    for (int round = 0; round < 10; ++round) {
#pragma omp simd
      for (int i = 0; i < COUNTERS; ++i) {
        const uint64_t first = 0xd2511f53ull * a[i], second = 0xcd9e8d57ull * c[i];
        const uint32_t next_b = 0xcd9e8d57u * c[i], next_d = 0xd2511f53u * a[i];
        a[i] = second >> 32 ^ b[i] ^ low_key, b[i] = next_b;
        c[i] = first >> 32 ^ d[i] ^ high_key, d[i] = next_d;
      }
      low_key += 0x9e3779b9, high_key += 0xbb67ae85;
    }
    for (int i = 0; i < COUNTERS; ++i)
      out[4 * i] = a[i], out[4 * i + 1] = b[i], out[4 * i + 2] = c[i], out[4 * i + 3] = d[i];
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
#pragma omp simd reduction(+ : sum)
    for (int i = starts[row]; i < starts[row + 1]; ++i)
      sum += values[i] * x[columns[i]];
    y[row] = sum;
  }
}
