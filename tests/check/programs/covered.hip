// Lines that run a known number of times. With UNUSED, a second file whose kernel nothing launches.
#include <hip/hip_runtime.h>

#ifdef UNUSED
__global__ void unused(int *out) {
  *out = 3; // @unloaded
}
#else
__device__ void mark(volatile int *out) {
  out[threadIdx.x + 256] = 2; // @inlined
}

__global__ void branches(int *out, int limit) {
  out[threadIdx.x] = 1; // @always
  if (threadIdx.x < 10)
    mark(out); // @first_wave
  if (threadIdx.x > limit)
    atomicAdd(out, limit); // @never
}

int main() {
  int *out;
  if (hipMalloc(&out, 2048))
    return 1;
  branches<<<1, 256>>>(out, 1000);
  return hipFree(out);
}
#endif
