// What a workgroup is given on gfx12 and gfx950: its ids, a barrier in two halves, and 160 KiB of LDS.
#include "common.h"

#include <cstring>

__global__ void in_a_plane(int *out) {
  if (threadIdx.x == 0) atomicAdd(&out[blockIdx.y * 3 + blockIdx.x], 1);
}

__global__ void in_space(int *out) {
  if (threadIdx.x == 0) out[(blockIdx.z * 5 + blockIdx.y) * 3 + blockIdx.x] = blockIdx.z * 100 + blockIdx.y * 10 + blockIdx.x;
}

__global__ void reverse(int count, int *out) {
  extern __shared__ int cells[];
  for (int i = threadIdx.x; i < count; i += 256) cells[i] = i;
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += 256) out[i] = cells[count - 1 - i];
}

// Between its signal and its wait, the first wave waits for what the last does after the barrier.
__global__ void split(int *out, bool signals) {
#ifdef __GFX12__
  __shared__ volatile int passed;
  const int wave = __builtin_amdgcn_readfirstlane(threadIdx.x / 32);
  passed = 0;
  __syncthreads();
  for (int round = 1; round <= 3; ++round) {
    int is_first = 0;
    if (signals || wave != 1) asm volatile("s_barrier_signal_isfirst -1\ns_wait_kmcnt 0\ns_cselect_b32 %0, 1, 0" : "=s"(is_first) : : "scc");
    while (wave == 0 && passed != round) __builtin_amdgcn_s_sleep(1);
    __builtin_amdgcn_s_barrier_wait(-1);
    if (wave == 3) passed = round;
    if (threadIdx.x % 32 == 0) atomicAdd(out, is_first);
  }
#endif
}

// The argument is the target's LDS in KiB, or `unsignalled`.
int main(int, char **arguments) {
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, 0));
  DeviceArray<int> firsts(std::vector<int>(1));
  split<<<50, 128>>>(firsts.get(), std::strcmp(arguments[1], "unsignalled") != 0);
  CHECK_KERNELS();
  expect_equal("first to arrive", firsts.download()[0], properties.warpSize == 32 ? 150 : 0);

  DeviceArray<int> plane(std::vector<int>(15)), space(105);
  in_a_plane<<<dim3(3, 5, 7), 64>>>(plane.get());
  in_space<<<dim3(3, 5, 7), 64>>>(space.get());
  std::vector<int> ids;
  for (int i = 0; i < 105; ++i) ids.push_back(i / 15 * 100 + i / 3 % 5 * 10 + i % 3);
  expect_equal("x and y", plane.download(), std::vector<int>(15, 7));
  expect_equal("x, y and z", space.download(), ids);

  const int bytes = std::atoi(arguments[1]) << 10;
  expect_equal("LDS", int(properties.sharedMemPerBlock), bytes);
  DeviceArray<int> out(bytes / 4);
  std::vector<int> reversed;
  for (int i = bytes / 4; i-- > 0;) reversed.push_back(i);
  reverse<<<1, 256, bytes>>>(bytes / 4, out.get());
  CHECK_KERNELS();
  expect_equal("through all of it", out.download(), reversed);
  reverse<<<1, 256, bytes + 4>>>(bytes / 4, out.get());
  expect_equal("more is refused", hipGetLastError() != hipSuccess, true);
  return pass();
}
