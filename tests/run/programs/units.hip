// With plugin.hip, a library of two translation units.
#include <hip/hip_runtime.h>

extern "C" void launch(int *value);

__device__ int factor = 3;
__global__ void scale(int *value) { *value *= factor; }

// Three times the sum of the devices' wave sizes, or an error's code, negated.
extern "C" int work() {
  int count = 0, sum = 0, *value;
  (void)hipGetDeviceCount(&count);
  for (int device = 0; device < count; device++) {
    if (hipSetDevice(device) || hipHostMalloc(&value, 4)) return -1;
    *value = 0;
    launch(value);
    scale<<<1, 1>>>(value);
    if (hipError_t error = hipGetLastError()) return -error;
    if (hipDeviceSynchronize()) return -1;
    sum += *value;
  }
  return sum;
}
