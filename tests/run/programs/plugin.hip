#include <hip/hip_runtime.h>

__global__ void add_wave_size(int *value) { *value += warpSize; }

extern "C" void launch(int *value) { add_wave_size<<<1, 1>>>(value); }
