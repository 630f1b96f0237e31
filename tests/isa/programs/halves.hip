// Half precision as networks use it: every conversion, packed products, bfloat16 and a softmax.
#include "common.h"

#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

double value_of(unsigned bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  return (bits >> 15 ? -1 : 1) * std::ldexp(fraction + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
}

// Each finite value, and then the nearest halves to just below, at and above the way to the next.
__global__ void convert(float *wide, ushort4 *narrow) {
  const int i = global_index();
  const float middle = (__half2float(__ushort_as_half(i)) + __half2float(__ushort_as_half(i + 1))) / 2;
  const auto nearest = [](float x) { return __half_as_ushort(__float2half(x)); };
  wide[i] = __half2float(__ushort_as_half(i));
  narrow[i] = {nearest(nextafterf(middle, 0)), nearest(middle), nearest(nextafterf(middle, 1e9)), nearest(-wide[i])};
}

__global__ void layer(const float2 *weights, const float2 *input, float *out) {
  __half2 sum = __float2half2_rn(0);
  for (int k = 0; k < 16; ++k)
    sum = __hfma2(__float22half2_rn(weights[global_index() * 16 + k]), __float22half2_rn(input[k]), sum);
  const __half total = __hadd(__low2half(sum), __high2half(sum));
  out[global_index()] = __hgt(total, __float2half(0)) ? total : __hdiv(total, __float2half(8));
}

__global__ void softmax(const float *logits, float *out) {
  const __half x = logits[global_index()];
  float most = x;
  for (int step = 1; step < 32; step *= 2) most = fmaxf(most, __shfl_xor(most, step));
  const __half power = hexp(x - __half(most));
  float sum = power;
  for (int step = 1; step < 32; step *= 2) sum += __shfl_xor(sum, step);
  out[global_index()] = power / __half(sum);
}

struct Brain {
  BOTH uint16_t operator()(const float *in, int i) const { return (hip_bfloat16(in[i]) * hip_bfloat16(in[i + 1])).data; }
};

int main() {
  constexpr int finite = 0x7bff;
  DeviceArray<float> wide(finite), out(256);
  DeviceArray<ushort4> narrow(finite);
  convert<<<finite / 3, 3>>>(wide.get(), narrow.get());
  const auto wides = wide.download();
  const auto narrows = narrow.download();
  for (int i = 0; i < finite / 3 * 3; ++i) {
    const ushort4 got = narrows[i];
    expect_equal<double>("widened", wides[i], value_of(i));
    expect_equal<int>("narrowed", {got.x, got.y, got.z, got.w}, {i, i + i % 2, i + 1, i | 0x8000});
  }

  const auto weights = Random(1).integers<float>(256 * 32, -7, 7), input = Random(2).integers<float>(32, -7, 7);
  DeviceArray<float> d_weights(weights), d_input(input);
  layer<<<2, 128>>>((float2 *)d_weights.get(), (float2 *)d_input.get(), out.get());
  expect_equal("layer", out.download(), on_host(256, weights, [&](const float *in, int i) {
                 float sum = 0;
                 for (int k = 0; k < 32; ++k) sum += in[32 * i + k] * input[k];
                 return sum > 0 ? sum : sum / 8;
               }));
  softmax<<<2, 128>>>(d_weights.get(), out.get());
  expect_near("softmax", out.download(), on_host(256, weights, [](const float *in, int i) {
                double sum = 0;
                for (int k = 0; k < 32; ++k) sum += std::exp(in[i / 32 * 32 + k]);
                return std::exp(in[i]) / sum;
              }), 1e-3);
  expect_same("bfloat16", 999, Random(3).reals<float>(1000, -1e9, 1e9), Brain());
  return pass();
}
