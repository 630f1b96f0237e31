// The shared library of hcc_client.cpp. It constructs a program_state of its own.
#include <hip/hip_runtime.h>

__device__ int tally = 10;

__global__ void bump(int step) { tally += step; }

void bump_from_library(int step) { hipLaunchKernelGGL(bump, dim3(1), dim3(1), 0, 0, step); }
