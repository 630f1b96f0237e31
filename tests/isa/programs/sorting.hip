// A bitonic sort of floats with payloads, and a partition by a scan in LDS.
#include "common.h"

constexpr int N = 2048;

__global__ void __launch_bounds__(N / 2) bitonic(float *keys, uint16_t *order) {
  __shared__ struct {
    float key;
    uint16_t index;
  } items[N];
  for (int i = threadIdx.x; i < N; i += N / 2) items[i] = {keys[i], uint16_t(i)};
  for (int size = 2; size <= N; size *= 2)
    for (int stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      const int i = 2 * threadIdx.x - threadIdx.x % stride;
      const auto a = items[i], b = items[i + stride];
      if ((a.key > b.key || a.key == b.key && a.index > b.index) == !(i & size)) items[i] = b, items[i + stride] = a;
    }
  __syncthreads();
  for (int i = threadIdx.x; i < N; i += N / 2) keys[i] = items[i].key, order[i] = items[i].index;
}

__global__ void partition(double *values) {
  __shared__ int totals[32];
  const double value = values[threadIdx.x];
  const int negatives = __syncthreads_count(value < 0), lane = threadIdx.x % warpSize;
  int rank = value < 0;
  for (int step = 1; step < warpSize; step *= 2) {
    const int earlier = __shfl_up(rank, step);
    if (lane >= step) rank += earlier;
  }
  if (lane == warpSize - 1) totals[threadIdx.x / warpSize] = rank;
  __syncthreads();
  for (int wave = 0; wave < threadIdx.x / warpSize; ++wave) rank += totals[wave];
  values[value < 0 ? rank - 1 : negatives + threadIdx.x - rank] = value;
}

int main() {
  auto keys = Random(1).integers<float>(N, -500, 500);
  keys[5] = INFINITY, keys[9] = -INFINITY, keys[11] = -0.f;
  DeviceArray<float> d_keys(keys);
  DeviceArray<uint16_t> d_order(N);
  bitonic<<<1, N / 2>>>(d_keys.get(), d_order.get());
  auto order = on_host(N, keys, [](const float *, int i) { return uint16_t(i); });
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
  expect_equal("order", d_order.download(), order);

  auto values = Random(2).reals<double>(700, -1, 2);
  DeviceArray<double> d_values(values);
  partition<<<1, 700>>>(d_values.get());
  std::stable_partition(values.begin(), values.end(), [](double value) { return value < 0; });
  expect_equal("partition", d_values.download(), values);
  return pass();
}
