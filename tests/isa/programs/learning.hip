// A step of k-means with atomics on floats, and a convolution on quantised bytes.
#include "common.h"

constexpr int kPoints = 5000, kCentres = 7;

BOTH int nearest(const float4 *centres, float4 point) {
  int best = 0;
  float least = INFINITY;
  for (int k = 0; k < kCentres; ++k) {
    const float4 d = centres[k] - point;
    if (const float distance = d.x * d.x + d.y * d.y + d.z * d.z + d.w * d.w; distance < least) least = distance, best = k;
  }
  return best;
}

__global__ void gather(const float4 *points, float *xs, double *ys, unsigned long long *counts) {
  __shared__ float x[kCentres];
  __shared__ double y[kCentres];
  __shared__ unsigned long long count[kCentres];
  const int t = threadIdx.x;
  if (t < kCentres) x[t] = y[t] = count[t] = 0;
  __syncthreads();
  for (int i = global_index(); i < kPoints; i += gridDim.x * blockDim.x) {
    const int k = nearest(points, points[i]);
    atomicAdd(&x[k], points[i].x), atomicAdd(&y[k], double(points[i].y)), atomicAdd(&count[k], 1ull);
  }
  __syncthreads();
  if (t < kCentres) atomicAdd(&xs[t], x[t]), atomicAdd(&ys[t], y[t]), atomicAdd(&counts[t], count[t]);
}

struct Convolution {
  BOTH int8_t operator()(const int8_t *in, int i) const {
    const char4 *words = reinterpret_cast<const char4 *>(in);
    int sum = 0;
    for (int k = 0; k < 9; ++k) {
      const char4 a = words[k], b = words[9 + i + k / 3 * 40 + k % 3];
      sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    const int scaled = (int64_t(sum) * 1518500250 + (1ll << 38)) >> 39;
    return scaled < -128 ? -128 : scaled > 127 ? 127 : scaled;
  }
};

int main() {
  const auto values = Random(1).integers<float>(4 * kPoints, -99, 99);
  const auto *points = reinterpret_cast<const float4 *>(values.data());
  std::vector<float> xs(kCentres);
  std::vector<double> ys(kCentres);
  std::vector<unsigned long long> counts(kCentres);
  DeviceArray d_values(values), d_xs(xs);
  DeviceArray d_ys(ys);
  DeviceArray d_counts(counts);
  gather<<<9, 160>>>(reinterpret_cast<float4 *>(d_values.get()), d_xs.get(), d_ys.get(), d_counts.get());
  for (int i = 0; i < kPoints; ++i) {
    const int k = nearest(points, points[i]);
    xs[k] += points[i].x, ys[k] += points[i].y, ++counts[k];
  }
  expect_equal("x", d_xs.download(), xs);
  expect_equal("y", d_ys.download(), ys);
  expect_equal("counts", d_counts.download(), counts);
  expect_same("convolution", 1500, Random(2).integers<int8_t>(8000, -128, 127), Convolution());
  return pass();
}
