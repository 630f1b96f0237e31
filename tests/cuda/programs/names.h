// Every kind of name that nvcc spells one way for the host and another for the GPU. Two source
// files include this, so each name has a twin. Kernels write their file's number, and variables
// hold it.
#include <cstring>

struct Number { int value; };

static __device__ int static_variable = UNIT;
static __global__ void static_kernel(Number *out) { out->value = UNIT; }
template <class T> static __global__ void static_template(T *out) { *out = UNIT; }
template <int N> __global__ void shared_template(int *out) { *out = N; }

namespace outer {
static __constant__ int nested_variable = UNIT;
static __global__ void nested_kernel(int *out) { *out = nested_variable; }
}

namespace {
struct Local { int value; };
__device__ int unnamed_variable = UNIT;
__global__ void unnamed_kernel(Local *out) { out->value = unnamed_variable + static_variable - UNIT; }
}

#if UNIT == 1
static __global__ void half_static(int *out) { *out = UNIT; }
__device__ int first_variable = UNIT;
extern "C" __global__ void only_in_1() { first_variable++; }
extern "C" const void *address_in_1(const char *name) {
  if (!strcmp(name, "first_variable")) return &first_variable;
#else
__global__ void half_static(int *out) { *out = UNIT; }
extern "C" __global__ void only_in_2() {}
extern "C" const void *address_in_2(const char *name) {
#endif
#define OFFER(key, it) if (!strcmp(name, #key)) return (const void *)&it
  OFFER(static_variable, static_variable);
  OFFER(static_kernel, static_kernel);
  OFFER(static_template, static_template<int>);
  OFFER(shared_template, shared_template<9>);
  OFFER(nested_variable, outer::nested_variable);
  OFFER(nested_kernel, outer::nested_kernel);
  OFFER(unnamed_variable, unnamed_variable);
  OFFER(unnamed_kernel, unnamed_kernel);
  OFFER(half_static, half_static);
  return nullptr;
}
