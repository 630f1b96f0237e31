// Named cases, chosen by the first argument. A comment `@NAME` marks a line for the tests to find.
#pragma once
#include "check.h"

#include <map>

inline std::map<std::string, void (*)(int)> cases;

// The second argument is `n`. For a planted bug it is 1, and for its corrected twin 0.
#define CASE(name)                                                                                 \
  static void case_##name(int n);                                                                  \
  static const bool known_##name = (cases[#name] = case_##name);                                   \
  static void case_##name(int n)

using Ints = DeviceArray<int>;

inline std::vector<int> zeros(size_t count) { return std::vector<int>(count); }

#define ZEROS(count) Ints(zeros(count)).get()
// A kernel whose template argument says whether it has the bug.
#define PLANTED(name, kernel, grid, block, ...)                                                    \
  CASE(name) { (n ? kernel<true> : kernel<false>)<<<grid, block>>>(__VA_ARGS__); }

// Device memory that nothing has written.
struct Unwritten {
  int *data;
  explicit Unwritten(size_t count) { CHECK(hipMalloc(&data, 4 * count)); }
  ~Unwritten() { CHECK(hipFree(data)); }
};

#define T threadIdx.x
#define B blockIdx.x
#define G (blockIdx.x * blockDim.x + threadIdx.x)
#define LOAD(pointer, order) __hip_atomic_load(pointer, __ATOMIC_##order, __HIP_MEMORY_SCOPE_AGENT)
#define STORE(pointer, value, order)                                                               \
  __hip_atomic_store(pointer, value, __ATOMIC_##order, __HIP_MEMORY_SCOPE_AGENT)

int main(int count, char **arguments) {
  if (count != 3 || !cases.count(arguments[1]))
    fail("no such case");
  cases[arguments[1]](std::atoi(arguments[2]));
  CHECK_KERNELS();
  return pass();
}

// clang22_shim.h makes every fence one of system scope.
#if __clang_major__ >= 22
#define __threadfence() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent")
#define __threadfence_block() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup")
#include "include/hip/syncthreads.h"
#endif
