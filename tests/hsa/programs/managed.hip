// A code object whose variable lies outside its image.
#include <hip/hip_runtime.h>

__managed__ int shared = 41;

extern "C" __global__ void next(int *out) { *out = ++shared; }
