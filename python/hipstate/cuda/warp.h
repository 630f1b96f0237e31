// CUDA code counts on warps of 32 lanes, so a wave of 64 acts as two. The lanes of a wave run in
// step, and a mask only selects whose votes count.
#pragma once

constexpr int warpSize = 32;

namespace hipstate_cuda {

__device__ inline int lane() { return __lane_id() % warpSize; }

// The value in a lane of the caller's warp.
template <class T> __device__ T read(T value, int source) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int &word : words)
    word = __shfl(word, source, warpSize);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

template <class T> __device__ T shuffle(unsigned, T value, int source, int width = warpSize) {
  return read(value, (lane() & -width) | (source & (width - 1)));
}

template <class T> __device__ T up(unsigned, T value, unsigned delta, int width = warpSize) {
  delta %= warpSize;
  return read(value, unsigned(lane() % width) >= delta ? lane() - delta : lane());
}

template <class T> __device__ T down(unsigned, T value, unsigned delta, int width = warpSize) {
  delta %= warpSize;
  return read(value, lane() % width + delta < unsigned(width) ? lane() + delta : lane());
}

template <class T> __device__ T butterfly(unsigned, T value, int bits, int width = warpSize) {
  const int source = lane() ^ (bits % warpSize);
  return read(value, source < (lane() & -width) + width ? source : lane());
}

__device__ inline unsigned ballot(unsigned mask, int vote) {
  return unsigned(__ballot(vote) >> (__lane_id() & -warpSize)) & mask;
}

__device__ inline int any(unsigned mask, int vote) { return ballot(mask, vote) != 0; }
__device__ inline int all(unsigned mask, int vote) { return ballot(mask, !vote) == 0; }
__device__ inline unsigned active() { return ballot(~0u, 1); }

__device__ inline void sync(unsigned = ~0u) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

} // namespace hipstate_cuda

// Macros, since newer releases of HIP have functions of these names for whole waves.
#define __shfl_sync hipstate_cuda::shuffle
#define __shfl_up_sync hipstate_cuda::up
#define __shfl_down_sync hipstate_cuda::down
#define __shfl_xor_sync hipstate_cuda::butterfly
#define __ballot_sync hipstate_cuda::ballot
#define __any_sync hipstate_cuda::any
#define __all_sync hipstate_cuda::all
#define __activemask hipstate_cuda::active
#define __syncwarp hipstate_cuda::sync
