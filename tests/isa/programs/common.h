// Runs one function for each index on the device and on the host, and compares.
#pragma once
#include "check.h"

#define BOTH __host__ __device__

// Unoptimised, clang 15 keeps the device library's branches for other targets in the barriers that
// vote, and then cannot compile them. These stand in, for workgroups of one dimension.
#ifndef __OPTIMIZE__
__device__ inline int count_at_barrier(int vote) {
  __shared__ int votes;
  if (threadIdx.x == 0) votes = 0;
  __syncthreads();
  if (vote) atomicAdd(&votes, 1);
  __syncthreads();
  const int count = votes;
  __syncthreads();
  return count;
}
#define __syncthreads_count(vote) count_at_barrier(vote)
#define __syncthreads_or(vote) (count_at_barrier(vote) != 0)
#define __syncthreads_and(vote) (count_at_barrier(!(vote)) == 0)
#endif

__device__ inline int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class In, class Out, class F> __global__ void map(int n, const In *in, Out *out, F f) {
  if (global_index() < n) out[global_index()] = f(in, global_index());
}

template <class In, class F> auto on_device(int n, const std::vector<In> &in, F f) {
  DeviceArray<In> d_in(in);
  DeviceArray<decltype(f(in.data(), 0))> d_out(n);
  map<<<ceil_div(n, 96), 96>>>(n, d_in.get(), d_out.get(), f);
  CHECK_KERNELS();
  return d_out.download();
}

template <class In, class F> auto on_host(int n, const std::vector<In> &in, F f) {
  std::vector<decltype(f(in.data(), 0))> out(n);
  for (int i = 0; i < n; ++i) out[i] = f(in.data(), i);
  return out;
}

template <class In, class F> void expect_same(const char *what, int n, const std::vector<In> &in, F f) {
  expect_equal(what, on_device(n, in, f), on_host(n, in, f));
}
