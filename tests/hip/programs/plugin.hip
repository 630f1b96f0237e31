// A library, or one unit of a program, whose kernels answer with VALUE. Every build of it has a
// static kernel of one name, and the same instance of a template.
#include <hip/hip_runtime.h>

#ifndef ENTRY
#define ENTRY ask
#endif

static __device__ int hundreds = VALUE * 100;

static __global__ void answer(int *out) { *out = hundreds; }

template <int N> __global__ void add(int *out, int value) { *out += N * value; }

// Returns 101 * VALUE, or else minus the error.
extern "C" int ENTRY() {
  int *device, value = 0;
  hipError_t status = hipMalloc(&device, sizeof value);
  if (!status) answer<<<1, 1>>>(device), status = hipGetLastError();
  if (!status) add<1><<<1, 1>>>(device, VALUE), status = hipGetLastError();
  if (!status) status = hipMemcpy(&value, device, sizeof value, hipMemcpyDeviceToHost);
  (void)hipFree(device);
  return status ? -status : value;
}

#ifdef EARLY_AND_LATE
__attribute__((constructor)) static void early() { printf("constructor %d\n", ENTRY()); }
__attribute__((destructor)) static void late() { printf("destructor %d\n", ENTRY()); }
#endif
