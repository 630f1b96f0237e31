// Work whose checks must cost no more than in proportion. Each case ends with the process's peak memory.
#include "cases.h"

#include <sys/resource.h>

static void print_peak() {
  CHECK_KERNELS();
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%ld\n", usage.ru_maxrss);
}

// Each thread draws from a counter of its own choice. The last workgroup to finish reads everything.
__global__ void draw(int *counters, int *values, int *total, int fences_last) {
  values[G] = G; // @tickets
  __threadfence();
  const int ticket = atomicAdd(&counters[G * 2654435761u >> 22], 1);
  __threadfence();
  if (T != 0 || atomicAdd(total, ticket >= 0) != gridDim.x - 1) return;
  if (fences_last) __threadfence();
  for (int group = 0; group < gridDim.x; group++) total[1] += values[group * blockDim.x]; // @tickets
}

static void tickets(int groups, bool fences_last) {
  Ints counters(zeros(1024)), values(groups * 64), total(zeros(2));
  draw<<<groups, 64>>>(counters.get(), values.get(), total.get(), fences_last);
  print_peak();
}

CASE(tickets) { tickets(n, true); }
CASE(unfenced_tickets) { tickets(n, false); }

// Each workgroup counts in four of many buckets, under their locks. The last may then read a lock plainly.
__global__ void count_in_buckets(int *locks, int *counts, int peeks) {
  for (unsigned round = 0; round < 4; round++) {
    const unsigned mixed = (4 * B + round) * 2654435761u, bucket = (mixed ^ mixed >> 15) * 0x85ebca6bu >> 22;
    while (atomicCAS(&locks[bucket], 0, 1)) {}
    __threadfence();
    counts[bucket]++;
    __threadfence();
    STORE(&locks[bucket], 0, RELAXED); // @locks
  }
  if (peeks && B == gridDim.x - 1) counts[1024] = locks[counts[1024]];
}

static void locks(int groups, bool peeks) {
  Ints locks(zeros(1024)), counts(zeros(1025));
  count_in_buckets<<<groups, 1>>>(locks.get(), counts.get(), peeks);
  print_peak();
}

CASE(locks) { locks(n, false); }
CASE(peeked_locks) { locks(n, true); }

// Half a megabyte in the code object.
extern "C" __device__ const int ballast[1 << 17] = {1};
extern "C" __global__ void read_ballast(int *out) { out[T] = ballast[T * 999]; } // @loads

CASE(loads) {
  Ints out(64);
  for (int round = 0; round < n; round++) {
    hipModule_t module;
    hipFunction_t kernel;
    void *pointer = out.get(), *arguments[] = {&pointer};
    CHECK(hipModuleLoad(&module, std::getenv("CODE")));
    CHECK(hipModuleGetFunction(&kernel, module, "read_ballast"));
    CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
    CHECK_KERNELS();
    CHECK(hipModuleUnload(module));
  }
  print_peak();
}
