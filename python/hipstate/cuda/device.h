// Functions that nvcc has and hipcc lacks.
#pragma once

// On the host hipcc has only those for `int`, which would round other numbers without a word.
#define HIPSTATE_EXTREMES(where, Result, A, B)                                                     \
  where inline Result min(A a, B b) { return (Result)b < (Result)a ? b : a; }                      \
  where inline Result max(A a, B b) { return (Result)a < (Result)b ? b : a; }
#define HIPSTATE_MIXED(Result, Other)                                                              \
  HIPSTATE_EXTREMES(__host__ __device__, Result, Result, Result)                                   \
  HIPSTATE_EXTREMES(__host__ __device__, Result, Result, Other)                                    \
  HIPSTATE_EXTREMES(__host__ __device__, Result, Other, Result)
HIPSTATE_MIXED(unsigned, int)
HIPSTATE_MIXED(unsigned long, long)
HIPSTATE_MIXED(unsigned long long, long long)
HIPSTATE_EXTREMES(__host__ __device__, long, long, long)
HIPSTATE_EXTREMES(__host__ __device__, long long, long long, long long)
#undef HIPSTATE_MIXED
#undef HIPSTATE_EXTREMES

__host__ inline float min(float a, float b) { return fminf(a, b); }
__host__ inline float max(float a, float b) { return fmaxf(a, b); }
__host__ inline double min(double a, double b) { return fmin(a, b); }
__host__ inline double max(double a, double b) { return fmax(a, b); }
__host__ __device__ inline double min(float a, double b) { return fmin(double(a), b); }
__host__ __device__ inline double max(float a, double b) { return fmax(double(a), b); }
__host__ __device__ inline double min(double a, float b) { return fmin(a, double(b)); }
__host__ __device__ inline double max(double a, float b) { return fmax(a, double(b)); }

// A wider scope gives all that the narrow one does.
#define atomicAdd_block atomicAdd
#define atomicSub_block atomicSub
#define atomicExch_block atomicExch
#define atomicMin_block atomicMin
#define atomicMax_block atomicMax
#define atomicInc_block atomicInc
#define atomicDec_block atomicDec
#define atomicCAS_block atomicCAS
#define atomicAnd_block atomicAnd
#define atomicOr_block atomicOr
#define atomicXor_block atomicXor

#define __trap __builtin_trap
// CUDA promises no more than a pause of up to twice the time.
#define __nanosleep(time) ((void)(time), __builtin_amdgcn_s_sleep(0))
