// Workgroups that wait for one another: a chained scan, a lock, a chain of dependent rows, and a
// barrier across the grid.
#include "common.h"

#include <thread>

__global__ void chained_scan(const int *in, volatile int *totals, int *out) {
  __shared__ int sums[128];
  const int t = threadIdx.x;
  sums[t] = in[global_index()];
  __syncthreads();
  if (t == 0) {
    while (totals[blockIdx.x] < 0) {}
    sums[0] += totals[blockIdx.x];
    for (int i = 1; i < 128; ++i) sums[i] += sums[i - 1];
    totals[blockIdx.x + 1] = sums[127];
  }
  __syncthreads();
  out[global_index()] = sums[t];
}

__global__ void count_under_lock(int *lock, volatile int *count) {
  if (threadIdx.x % warpSize != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *count = *count + min(warpSize, int(blockDim.x - threadIdx.x));
  __threadfence();
  atomicExch(lock, 0);
}

// Each wave waits for the next, in its own workgroup or another.
__global__ void count_down(int *steps) {
  const int wave = global_index() / warpSize, last = gridDim.x * blockDim.x / warpSize - 1;
  int step = 0;
  while (wave != last && (step = __atomic_load_n(&steps[wave + 1], __ATOMIC_ACQUIRE)) == 0) __builtin_amdgcn_s_sleep(1);
  __atomic_store_n(&steps[wave], step + warpSize, __ATOMIC_RELEASE);
}

__global__ void rotate(volatile int *values, unsigned *arrived) {
  int value = values[global_index()];
  for (unsigned round = 1; round <= 6; ++round) {
    if (round % 2) value = values[(global_index() + 100) % (gridDim.x * blockDim.x)];
    else values[global_index()] = value;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0)
      for (atomicAdd(arrived, 1); atomicAdd(arrived, 0) < round * gridDim.x;) {}
    __syncthreads();
  }
}

__global__ void spin(volatile int *started) {
  for (*started = 1; *started;) {}
}

// With an argument, it says when a kernel that never ends has begun.
int main(int count, char **) {
  if (count > 1) {
    volatile int *started;
    CHECK(hipHostMalloc((void **)&started, sizeof(int)));
    *started = 0;
    std::thread([=] {
      while (!*started) std::this_thread::yield();
      std::puts("spinning"), std::fflush(stdout);
    }).detach();
    spin<<<8, 64>>>(started);
    CHECK_KERNELS();
  }
  auto in = Random(1).integers<int>(300 * 128, 0, 99);
  std::vector<int> totals(301, -1);
  totals[0] = 0;
  DeviceArray<int> d_in(in), d_totals(totals), out(in.size()), zeros(std::vector<int>(200, 0));
  chained_scan<<<300, 128>>>(d_in.get(), d_totals.get(), out.get());
  auto sums = in;
  for (size_t i = 1; i < sums.size(); ++i) sums[i] += sums[i - 1];
  expect_equal("scan", out.download(), sums);

  count_under_lock<<<500, 200>>>(zeros.get(), zeros.get() + 1);
  count_down<<<16, 256>>>(zeros.get() + 4);
  rotate<<<12, 128>>>(d_in.get(), (unsigned *)zeros.get() + 2);
  expect_equal("lock", zeros.download()[1], 500 * 200);
  expect_equal("chain", zeros.download()[4], 16 * 256);
  std::rotate(in.begin(), in.begin() + 300, in.begin() + 12 * 128);
  expect_equal("barrier", d_in.download(), in);
  return pass();
}
