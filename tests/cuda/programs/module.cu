// The module that hip_calls.c loads, as a cubin, a fat binary and PTX.
#include <cstdio>

__device__ int bias = 1;

extern "C" __global__ void add(int *data, int value) {
  data[blockIdx.x * blockDim.x + threadIdx.x] += value + bias;
}

extern "C" __global__ void pause_for(unsigned long long nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

extern "C" __global__ void greet(int number) { printf("hello %d\n", number); }

extern "C" __global__ void wild(int *nowhere) { *nowhere = 1; }
