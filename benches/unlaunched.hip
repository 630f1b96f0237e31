// KERNELS kernels that nothing launches, for the overhead benchmark.
#include <hip/hip_runtime.h>
#include <utility>

template <int N> __global__ void unlaunched(int *out) { *out = N; }

template <int... N> const void *const *instantiate(std::integer_sequence<int, N...>) {
  static const void *const kernels[] = {reinterpret_cast<const void *>(unlaunched<N>)...};
  return kernels;
}

const void *const *unlaunched_kernels() {
  return instantiate(std::make_integer_sequence<int, KERNELS>());
}
