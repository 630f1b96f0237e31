// Fences that are needed, excessive, or either. `n` is the number of workgroups.
#include "cases.h"

__device__ unsigned done;

// The last workgroup to finish reads what all have written.
__global__ void gather(int *parts, int *out) {
  parts[G] = G;
  __threadfence(); // @release
  if (atomicAdd(&done, 1) / 32 == gridDim.x - 1) {
    __threadfence(); // @acquire
    for (int group = 0; group < gridDim.x; ++group)
      atomicAdd(out, parts[32 * group + 31 - T]);
  }
}
CASE(gather) { gather<<<n, 32>>>(Ints(32 * n).get(), Ints(1).get()); }

template <int Stride> __global__ void kinds(int *own, int *counter, int *out) {
  own[G] = G;
  __threadfence(); // @own_data
  out[G] = own[G ^ Stride];
  __syncthreads();
  __threadfence(); // @after_barrier
  atomicAdd(counter, 1);
  __threadfence(); // @atomics
  out[G] += *(volatile int *)counter;
  if (gridDim.x > 100) {
    own[G] = 0;
    __threadfence(); // @unreached
  }
  out[G] *= 3;
  __threadfence_system();
  own[G] = 1;
}
CASE(kinds) {
  Ints own(64 * n), counter(1), out(64 * n);
  kinds<1><<<n, 64>>>(own.get(), counter.get(), out.get());
  kinds<2><<<n, 64>>>(own.get(), counter.get(), out.get());
}

// With two workgroups the first fence is needed, and with three the second.
__global__ void alternate(int *data, int *out) {
  data[gridDim.x == 2 ? T : 64 + G] = 1;
  __threadfence(); // @first
  data[gridDim.x == 3 ? T : 64 + G] = 2;
  __threadfence(); // @second
  out[G] = 3;
}
CASE(alternate) { alternate<<<n, 64>>>(Ints(64 + 64 * n).get(), Ints(64 * n).get()); }

// One thread fences for its workgroup, and has itself stored and loaded nothing.
__global__ void delegate(int *data, int *flag, int *out) {
  if (B == 0 && T >= 64)
    data[T] = T;
  __syncthreads();
  if (T == 0 && B == 0) {
    __threadfence(); // @for_writers
    atomicExch(flag, 1);
  }
  if (T == 0 && B == 1) {
    while (atomicAdd(flag, 0) != 1) {
    }
    __threadfence(); // @for_readers
  }
  __syncthreads();
  if (B == 1 && T >= 64)
    out[T] = data[T];
}
CASE(delegate) { delegate<<<n, 128>>>(Ints(128).get(), Ints(1).get(), Ints(128).get()); }

// Only the first copy of the fence follows a store that others see.
__global__ void unrolled(int *data) {
#pragma unroll
  for (int round = 0; round < 3; ++round) {
    data[round == 0 ? T : 64 + G] = round;
    __threadfence(); // @copied
  }
}
CASE(unrolled) { unrolled<<<n, 64>>>(Ints(64 + 64 * n).get()); }

extern "C" __global__ void fenceless(int *out) { out[G] = 1; }
__global__ void chatty() { printf("%d\n", int(B)); }
CASE(all) {
  case_gather(n), case_kinds(n);
  fenceless<<<n, 64>>>(Ints(64 * n).get());
  chatty<<<n, 1>>>();
}

CASE(from_input) {
  if (std::scanf("%d", &n) != 1)
    fail("no number on standard input");
  case_gather(n);
}
