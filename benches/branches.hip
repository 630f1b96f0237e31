// Kernels whose graphs have many long edges.
#include <hip/hip_runtime.h>

// Each step may return early. If `nested`, it then has work of its own left to do.
template <int steps, bool nested> __device__ __forceinline__ void step(const int *in, volatile int *out) {
  if constexpr (steps > 0) {
    if (in[steps] != steps) {
      out[steps] = steps;
      step<steps - 1, nested>(in, out);
      if (nested)
        out[-steps] = steps;
    }
  }
}

#define KERNEL(name, ...)                                                                          \
  extern "C" __global__ void name(const int *__restrict__ in, int *__restrict__ out) {             \
    step<__VA_ARGS__>(in, out);                                                                    \
  }

KERNEL(exits_15_, 15, false)
KERNEL(exits_150_, 150, false)
KERNEL(nested_15_, 15, true)
KERNEL(nested_150_, 150, true)
