// Mistakes at barriers, inside a wave, in waits and in scopes, and loops that never end.
#include "cases.h"

#include <thread>
#include <unistd.h>

template <bool Bug> __global__ void halve(int *total, int first) {
  __shared__ int tile[256];
  tile[T] = T;
  __syncthreads();
  for (int half = first; half > 0; half /= 2) {
    if (T < half) {
      tile[T] += tile[T + half];
      if (Bug)
        __syncthreads(); // @barrier_in_test
    }
    if (!Bug)
      __syncthreads();
  }
  if (T == 0)
    *total = tile[0];
}
PLANTED(barrier_in_test, halve, 1, 256, ZEROS(1), 128)

template <bool Bug> __global__ void some_wait(int *out, int count) {
  __shared__ int tile[256];
  int value = 1;
  if (T < count) {
    tile[T] = T;
    if (Bug)
      __syncthreads(); // @lanes_skip_barrier @waves_skip_barrier
    else
      __threadfence_block();
    value = tile[T ^ 1];
  }
  out[T] = value;
}
PLANTED(lanes_skip_barrier, some_wait, 1, 32, ZEROS(32), 20)
PLANTED(waves_skip_barrier, some_wait, 1, 256, ZEROS(256), 128)

template <bool Bug> __global__ void two_ways(int *out, int *other) {
  if (Bug && T >= 64) {
    atomicAdd(other, 1);
    __syncthreads(); // @different_barriers
    atomicMax(other, T);
  } else {
    out[T] = 1;
    __syncthreads(); // @different_barriers
    out[T + 128] = 2;
  }
}
PLANTED(different_barriers, two_ways, 1, 128, ZEROS(256), ZEROS(1))

template <bool Bug> __global__ void histogram(int *bins) {
  if (Bug)
    bins[T % 8] += T; // @lanes_share_bin
  else
    atomicAdd(&bins[T % 8], T);
}
PLANTED(lanes_share_bin, histogram, 1, 32, ZEROS(8))

template <bool Bug> __global__ void broadcast(int *out) {
  __shared__ int chosen;
  chosen = Bug ? T : B; // @lanes_share_lds
  __syncthreads();
  out[T] = chosen;
}
PLANTED(lanes_share_lds, broadcast, 1, 32, ZEROS(32))

template <bool Bug> __global__ void differences(int *data, int count) {
  if (T < count) {
    const int mine = data[T];
    const int next = __shfl_down(mine, 1); // @inactive_neighbour
    data[T] = Bug || T + 1 < count ? next - mine : 0;
  }
}
PLANTED(inactive_neighbour, differences, 1, 64, ZEROS(64), 20)

// The sum is right if the lanes that it needs take part.
__global__ void wave_sum(int *data, int count) {
  if (T >= count)
    return;
  int sum = data[T];
  for (int distance = 8; distance > 0; distance /= 2)
    sum += __shfl_down(sum, distance); // @inactive_in_sum
  if (T == 0)
    *data = sum;
}
CASE(inactive_in_sum) { wave_sum<<<1, 64>>>(ZEROS(64), 16 - n); }

#if defined(__GFX11__) || defined(__GFX12__)
#define GLOBAL_LOAD "global_load_b32 %0, %1, off"
#define LDS_LOAD "ds_load_b32 %0, %1"
#define SCALAR_LOAD "s_load_b32 %0, %1, 0"
#else
#define GLOBAL_LOAD "global_load_dword %0, %1, off"
#define LDS_LOAD "ds_read_b32 %0, %1"
#define SCALAR_LOAD "s_load_dword %0, %1, 0"
#endif
#ifdef __GFX12__
#define VECTOR_WAIT "s_wait_loadcnt %1"
#define LDS_WAIT "s_wait_dscnt %1"
#define SCALAR_WAIT "s_wait_kmcnt %1"
#else
#define VECTOR_WAIT "s_waitcnt vmcnt(%1)"
#define LDS_WAIT "s_waitcnt lgkmcnt(%1)"
#define SCALAR_WAIT LDS_WAIT
#endif

template <bool Bug> __global__ void no_wait(int *data) {
  int value;
  asm volatile(GLOBAL_LOAD : "=v"(value) : "v"(data + T) : "memory"); // @no_wait
  if (!Bug)
    asm volatile(VECTOR_WAIT : "+v"(value) : "n"(0));
  data[T] = 3 * value + 1; // @no_wait
}
PLANTED(no_wait, no_wait, 1, 64, ZEROS(64))

template <bool Bug> __global__ void short_wait(int *data) {
  int first, second, third, sum;
  asm volatile(GLOBAL_LOAD : "=v"(first) : "v"(data + T) : "memory");
  asm volatile(GLOBAL_LOAD : "=v"(second) : "v"(data + T) : "memory"); // @short_wait
  asm volatile(GLOBAL_LOAD : "=v"(third) : "v"(data + T) : "memory");
  asm volatile(VECTOR_WAIT : "+v"(second) : "n"(1 + Bug));
  asm volatile("v_xor_b32 %0, %1, %2" : "=v"(sum) : "v"(first), "v"(second)); // @short_wait
  asm volatile(VECTOR_WAIT : "+v"(third) : "n"(0));
  data[T] = sum + third;
}
PLANTED(short_wait, short_wait, 1, 64, ZEROS(64))

template <bool Bug> __global__ void wrong_counter(int *out) {
  extern __shared__ int tile[];
  int value;
  tile[T] = T;
  asm volatile(LDS_LOAD : "=v"(value) : "v"(4 * T) : "memory"); // @wrong_counter
  if (Bug)
    asm volatile(VECTOR_WAIT : "+v"(value) : "n"(0));
  else
    asm volatile(LDS_WAIT : "+v"(value) : "n"(0));
  asm volatile("v_not_b32 %0, %0" : "+v"(value)); // @wrong_counter
  out[T] = value;
}
CASE(wrong_counter) { (n ? wrong_counter<true> : wrong_counter<false>)<<<1, 64, 256>>>(ZEROS(64)); }

// Scalar loads arrive in any order.
template <bool Bug> __global__ void scalar_order(int *data) {
  int first, second;
  asm volatile(SCALAR_LOAD : "=&s"(first) : "s"(data) : "memory"); // @scalar_order
  asm volatile(SCALAR_LOAD : "=&s"(second) : "s"(data) : "memory");
  asm volatile(SCALAR_WAIT : "+s"(first) : "n"(int(Bug)));
  asm volatile("s_not_b32 %0, %0" : "+s"(first) : : "scc"); // @scalar_order
  asm volatile(SCALAR_WAIT : "+s"(second) : "n"(0));
  data[T + 1] = first + second;
}
PLANTED(scalar_order, scalar_order, 1, 64, ZEROS(65))

// The path without the wait is there in both, and only the planted launch takes it.
__global__ void either_way(int *data, int skips) {
  int value;
  asm volatile(GLOBAL_LOAD : "=v"(value) : "v"(data + T) : "memory"); // @untaken_path
  if (!skips)
    asm volatile(VECTOR_WAIT : : "v"(value), "n"(0));
  asm volatile("v_not_b32 %0, %0" : "+v"(value)); // @untaken_path
  data[T] = value;
}
CASE(untaken_path) { either_way<<<1, 64>>>(ZEROS(64), n); }

#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || defined(__gfx950__)
#define DIRECT_LOAD "s_mov_b32 m0, 0\ns_nop 0\nglobal_load_lds_dword %0, off"
#else
#define DIRECT_LOAD "s_mov_b32 m0, 0\ns_nop 0\nglobal_load_dword %0, off lds"
#endif
template <bool Bug> __global__ void direct(int *data) {
#if !defined(__GFX11__) && !defined(__GFX12__)
  extern __shared__ int tile[];
  asm volatile(DIRECT_LOAD : : "v"(data + T) : "memory"); // @load_to_lds
  if (!Bug)
    asm volatile("s_waitcnt vmcnt(0)" : : : "memory");
  const int value = tile[T ^ 1]; // @load_to_lds
  data[T + 32] = value;
#endif
}
CASE(load_to_lds) { (n ? direct<true> : direct<false>)<<<1, 32, 128>>>(ZEROS(64)); }

template <bool Bug> __global__ void raise_bound(int *bounds, int *seen) {
  if (T % 64 != 0)
    return;
  int *bound = bounds + (Bug ? 0 : B);
  __hip_atomic_fetch_max(bound, G, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);      // @narrow_scope
  const int best = __hip_atomic_load(bound, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP); // @narrow_scope
  seen[G] = best;
}
PLANTED(narrow_scope, raise_bound, 4, 128, ZEROS(4), ZEROS(512))

#if defined(__gfx1030__) || defined(__gfx1010__)
#define FLOAT_ATOMIC "global_atomic_fmax"
#else
#define FLOAT_ATOMIC "global_atomic_add_f32"
#endif
__global__ void accumulate(float *total) {
  asm volatile(FLOAT_ATOMIC " %0, %1, off" : : "v"(total), "v"(1.0f) : "memory"); // @unsafe_atomic
}
CASE(unsafe_atomic) {
  float *total;
  CHECK(hipHostMalloc(&total, 4, n ? hipHostMallocDefault : hipHostMallocNonCoherent));
  *total = 0;
  accumulate<<<1, 64>>>(total);
  CHECK(hipHostFree(total));
}

// The lane that gets the lock waits for the others to leave the loop, and they wait for it.
template <bool Bug> __global__ void visit(int *lock, int *visits) {
  if (!Bug && T != 0)
    return;
  while (atomicCAS(lock, 0, 1) != 0) { // @lock_in_wave
  }
  __threadfence();
  atomicAdd(visits, 1);
  __threadfence();
  atomicExch(lock, 0);
}
PLANTED(lock_in_wave, visit, 3, 64, ZEROS(1), ZEROS(1))

__global__ void await(volatile int *flag) {
  while (*flag == 0) { // @flag_never_set
  }
}
// The host sets the flag late, from another thread and stream, or never.
CASE(flag_never_set) {
  Ints flag(zeros(1));
  hipStream_t side;
  CHECK(hipStreamCreateWithFlags(&side, hipStreamNonBlocking));
  await<<<2, 128>>>(flag.get());
  std::thread setter([&] {
    if (n)
      return;
    usleep(1200000);
    CHECK(hipMemsetAsync(flag.get(), 1, 4, side));
  });
  CHECK_KERNELS();
  setter.join();
}

// The rest is correct.

CASE(waits_for_host) {
  int *flag;
  CHECK(hipHostMalloc(&flag, 4));
  *flag = 0;
  await<<<1, 64>>>(flag);
  std::thread setter([&] { usleep(800000), *(volatile int *)flag = 1; });
  CHECK(hipHostFree(flag));
  setter.join();
}

__global__ void returns(int *out, int count) {
  __shared__ int tile[256];
  if (T >= count)
    return;
  tile[T] = T;
  __syncthreads();
  out[T] = tile[count - 1 - T];
}
__global__ void stores_and_returns(int *out, int count) {
  __shared__ int tile[256];
  if (T >= count) {
    out[T] = -1;
    return;
  }
  tile[T] = T;
  __syncthreads();
  out[T] = tile[count - 1 - T];
}
__global__ void return_in_loop(int *out, int rounds) {
  int sum = 0;
  for (int round = 0;; ++round) {
    sum += out[256 + round];
    __syncthreads();
    if (T % 7 + T / 64 == round) {
      out[T] = sum;
      return;
    }
    if (round == rounds)
      break;
    __syncthreads();
  }
  __syncthreads();
  if (T % 2)
    atomicAdd(out + T, 1);
}
__global__ void strided(int *out, int count) {
  for (int i = T; i < count; i += blockDim.x) {
    out[i] = i;
    __syncthreads();
  }
}
CASE(early_returns) {
  for (int count : {20, 128, 150}) {
    returns<<<1, 256>>>(ZEROS(256), count);
    stores_and_returns<<<1, 256>>>(ZEROS(256), count);
    return_in_loop<<<1, 256>>>(ZEROS(512), count / 30);
    strided<<<1, 128>>>(ZEROS(512), 2 * count);
  }
}

// Tuned kernels give waves different jobs, with bare barriers.
__global__ void specialised(int *out, int *other) {
  if (__builtin_amdgcn_readfirstlane(T) >= 64) {
    atomicAdd(other, 1);
    __builtin_amdgcn_s_barrier();
  } else {
    __builtin_amdgcn_s_barrier();
    out[T] = 2;
  }
}
CASE(specialised_waves) { specialised<<<1, 128>>>(ZEROS(64), ZEROS(1)); }

__global__ void spare_word(int *out) {
  __shared__ int kept[17];
  kept[T % 2 ? 16 : T / 2] = T;
  __syncthreads();
  out[T] = kept[T % 16];
}
CASE(spare_word) { spare_word<<<1, 32>>>(ZEROS(32)); }

// Two halves share a register, and only the defined one is stored.
__global__ void halves(short *out, int count) {
  if (T >= count)
    return;
  int packed = __builtin_amdgcn_perm(__shfl_down(int(T), 1), T, 0x05040100);
  asm volatile("" : "+v"(packed));
  out[T] = packed;
}
CASE(unused_half) { halves<<<1, 64>>>((short *)ZEROS(32), 21); }

__global__ void largest(int *data, int count) {
  if (T >= count)
    return;
  int best = data[T];
  for (int distance = 1; distance < 32; distance *= 2) {
    const int other = __shfl_down(best, distance);
    if (T + distance < count && other > best)
      best = other;
  }
  data[T] = best;
}
CASE(unused_shuffles) { largest<<<1, 64>>>(ZEROS(64), 21); }
