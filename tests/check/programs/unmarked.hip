// Atomics that the code does not tell from plain accesses, and races that look much like them.
#include "cases.h"

#define PEEK(pointer) __hip_atomic_load(pointer, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP)

__global__ void choose(int *out) {
  __shared__ int chosen;
  atomicExch(&chosen, T);
  __syncthreads();
  out[T] = chosen;
}
CASE(exchange_in_lds) { choose<<<1, 256>>>(ZEROS(256)); }

__global__ void mark(int *marks) { atomicExch(&marks[G * G * 2654435761u >> 28], G); }
CASE(scattered_exchange) { mark<<<8, 128>>>(Unwritten(16).data); }

// With no place of their own, both exchanges are counted to an assignment.
__global__ void follow(int *out, int *words) {
  int value = G;
  out[G] = value;
  atomicExch(words, value);
  value += out[G + 256];
  atomicExch(words + 8, value);
}
CASE(exchange_after_assignment) { follow<<<2, 128>>>(ZEROS(512), ZEROS(9)); }

__global__ void raise_flags(int *flags) {
#pragma unroll
  for (int i = 0; i < 3; ++i)
    __hip_atomic_store(&flags[8 * i], G, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}
CASE(releasing_stores) { raise_flags<<<2, 128>>>(ZEROS(24)); }

__global__ void leave(int *word) { STORE(word, G, RELAXED); }
CASE(unread_stores) { leave<<<4, 128>>>(ZEROS(1)); }

CASE(stores_of_two_streams) {
  Ints word(zeros(1));
  for (int i = 0; i < 2; ++i) {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    leave<<<1, 64, 0, stream>>>(word.get());
  }
  CHECK_KERNELS();
}

__global__ void bound(int *bounds, int *out) {
  atomicMax(&bounds[B], T);
  out[G] = PEEK(&bounds[B]);
}
CASE(load_of_workgroup_scope) { bound<<<2, 256>>>(ZEROS(2), ZEROS(512)); }

// The wave that waits has work to do meanwhile, so its loop is no mere poll.
template <bool IsGlobal> __global__ void gather(int *global, int *out) {
  __shared__ int local[257];
  int *data = IsGlobal ? global : local, *count = data + 256;
  if (T == 0)
    *count = 0;
  __syncthreads();
  if (T >= 64) {
    data[T] = T;
    __threadfence_block();
    atomicAdd(count, 1);
    return;
  }
  for (int round = 0; PEEK(count) < 192; ++round)
    out[64 + T] = round;
  __threadfence_block();
  out[T] = data[64 + T] + data[128 + T] + data[192 + T];
}
CASE(busy_wait_in_lds) { gather<false><<<1, 256>>>(ZEROS(257), ZEROS(128)); }
CASE(busy_wait) { gather<true><<<1, 256>>>(ZEROS(257), ZEROS(128)); }

__global__ void produce(int *out) {
  __shared__ int head, queue[8];
  if (T == 0)
    head = 0;
  __syncthreads();
  for (int i = 0; i < 8; ++i) {
    if (T == 64) {
      queue[i] = i;
      __threadfence_block();
      STORE(&head, PEEK(&head) + 1, RELAXED);
    } else if (T == 0) {
      while (PEEK(&head) <= i)
        out[8] += i;
      __threadfence_block();
      out[i] = queue[i];
    }
  }
}
CASE(queue_in_lds) { produce<<<1, 128>>>(ZEROS(9)); }

// A volatile store needs no fence after the flag.
__global__ void overwrite(volatile int *data, int *flag) {
  if (B == 0) {
    *data = 1;
    atomicAdd(flag, 1);
  } else {
    while (LOAD(flag, RELAXED) == 0) {
    }
    *data = 2;
  }
}
CASE(volatile_stores) { overwrite<<<2, 1>>>(ZEROS(1), ZEROS(1)); }

__global__ void claim(int *owners) { atomicExch(&owners[T], B); }
CASE(exchange_of_array) { claim<<<2, 64>>>(ZEROS(64)); }

// The rest races.

__global__ void share(int *in, int *out) {
  __shared__ int scale;
  if (T == 0)
    scale = *in;
  __threadfence_block();
  if (T >= 64)
    out[T] = scale * T;
}
CASE(early_broadcast) { share<<<1, 128>>>(ZEROS(1), ZEROS(128)); }

__global__ void count_plainly(int *out) {
  __shared__ int counts[4];
  if (T < 4)
    counts[T] = 0;
  __syncthreads();
  if (T % 64 == 0)
    counts[out[0]] += T;
  __syncthreads();
  out[1 + T] = counts[T % 4];
}
CASE(update_in_lds) { count_plainly<<<1, 256>>>(ZEROS(257)); }
