// The plain C twins of the benchmark's kernels.
#pragma once
#include "shapes.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// GGML's Q4_0: weights i and i + 16 share a byte, and each is stored with 8 added.
typedef struct {
  _Float16 scale;
  uint8_t pairs[QUANTS / 2];
} Q4;

// GGML's Q8_1. The sum is of the scaled values.
typedef struct __attribute__((aligned(4))) {
  _Float16 scale, sum;
  int8_t values[QUANTS];
} Q8;

void native_saxpy(int n, float a, const float *x, float *y);
void native_matmul(const float *a, const float *b, float *c);
uint32_t native_reduce(int n, const uint32_t *values);
void native_stencil(int side, const float *in, float *out);
void native_hash(int n, const uint32_t *in, uint32_t *out);
// Each array holds its components one after another: x, y, z and, for bodies, the mass.
void native_nbody(int n, const double *bodies, double *accelerations);
void native_mandelbrot(int side, int *steps);
void native_attention(int heads, int length, const float *q, const float *k, const float *v,
                      float *out);
void native_q4_matvec(int rows, int blocks, const Q4 *weights, const Q8 *x, float *y);
void native_scan(int n, const uint32_t *in, uint32_t *out);
void native_histogram(int n, const uint32_t *values, uint32_t *bins);
void native_philox(int n, uint64_t seed, uint32_t *out);
void native_sort(int n, const uint32_t *in, uint32_t *spare, uint32_t *out);
void native_csrmv(int rows, const int *starts, const int *columns, const float *values,
                  const float *x, float *y);

#ifdef __cplusplus
}
#endif
