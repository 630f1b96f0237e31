// A report passes over the frames of HIP's headers, which it knows by their folder.
#pragma once

__device__ inline __attribute__((always_inline)) void __syncthreads_of_workgroup() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#define __syncthreads __syncthreads_of_workgroup
