// Kernels with fences, which those of ../kernels lack: `advise` would not even watch them, and the
// sanitizer keeps no clocks between their workgroups.
#include "../kernels/race.h"

constexpr int kLength = 1 << 24, kBlock = 256;

__global__ void fenced_saxpy(float a, const float *x, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = a * x[i] + y[i];
  __threadfence();
}

void race_saxpy(const char *name) {
  DeviceArray<float> x(std::vector<float>(kLength, 1)), y(std::vector<float>(kLength, 0));
  int runs = 0;
  race(name, [&] { fenced_saxpy<<<kLength / kBlock, kBlock>>>(2, x.get(), y.get()); }, [&] { ++runs; });
  expect_equal(name, y.download(), std::vector<float>(kLength, 2 * runs));
}

// Each workgroup sums its part in LDS, and the last to finish sums the parts.
__global__ void last_sums(const int *values, int *parts, unsigned *done, int *total) {
  __shared__ int sums[kBlock];
  __shared__ bool is_last;
  const int t = threadIdx.x;
  sums[t] = values[blockIdx.x * kBlock + t];
  for (int half = kBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (t < half)
      sums[t] += sums[t + half];
  }
  if (t == 0) {
    parts[blockIdx.x] = sums[0];
    __threadfence();
    is_last = atomicInc(done, gridDim.x - 1) == gridDim.x - 1;
    *(is_last ? total : &sums[0]) = 0;
    __threadfence();
  }
  __syncthreads();
  for (int part = t; is_last && part < gridDim.x; part += kBlock)
    atomicAdd(total, parts[part]);
}

void race_sum(const char *name) {
  DeviceArray<int> values(std::vector<int>(kLength, 3)), parts(kLength / kBlock), total(1);
  DeviceArray<unsigned> done(std::vector<unsigned>(1));
  const auto launch = [&] {
    last_sums<<<kLength / kBlock, kBlock>>>(values.get(), parts.get(), done.get(), total.get());
  };
  race(name, launch, [] {});
  expect_equal(name, total.download()[0], 3 * kLength);
}

int main(int count, char **arguments) {
  return run_cases(count, arguments, {{"fenced_saxpy", race_saxpy}, {"last_sums", race_sum}});
}
