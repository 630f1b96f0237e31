// As codes.c, for the calls that need a registered kernel or variable.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#define TRY(...)                                                                                   \
  if (std::none_of(arguments + 2, arguments + count, [](char *it) { return !strcmp(it, #__VA_ARGS__); })) \
  printf("%s: ", #__VA_ARGS__), fflush(stdout), puts(hipGetErrorName(__VA_ARGS__))
#define LAUNCH(...) TRY(hipLaunchKernel((void *)nothing, __VA_ARGS__, nullptr))

__device__ int word;
__global__ void __launch_bounds__(256) nothing() {}

int main(int count, char **arguments) {
  LAUNCH(1, 256, nullptr, 0);
  LAUNCH(0, 64, nullptr, 0);
  LAUNCH(1, 0, nullptr, 0);
  LAUNCH(1, 257, nullptr, 0);
  LAUNCH(1, 1025, nullptr, 0);
  LAUNCH(1, dim3(32, 32, 2), nullptr, 0);
  LAUNCH(1 << 30, 64, nullptr, 0);
  LAUNCH(1, 64, nullptr, 70000);
  int host[2] = {};
  TRY(hipMemcpyToSymbol(HIP_SYMBOL(word), host, 8));
  TRY(hipMemcpyToSymbol(HIP_SYMBOL(word), host, 4, 1));
  TRY(hipMemcpyToSymbol(HIP_SYMBOL(word), nullptr, 4));
  TRY(hipMemcpyToSymbol(HIP_SYMBOL(word), host, 4, 0, hipMemcpyDeviceToHost));
  TRY(hipMemcpyFromSymbol(host, HIP_SYMBOL(word), 4, 0, hipMemcpyHostToDevice));
  TRY(hipMemcpyFromSymbol(host, HIP_SYMBOL(word), 0));
  TRY(hipDeviceSynchronize());
  puts("the end");
}
