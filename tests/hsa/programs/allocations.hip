// Counts what the launching thread allocates, in any library, during warm launches.
#include "check.h"

#include <atomic>
#include <thread>

static thread_local long allocations;

#define COUNTED(name, real, parameters, arguments)                                                 \
  extern "C" void *real parameters;                                                                \
  extern "C" void *name parameters noexcept { return ++allocations, real arguments; }

#ifndef __HIP_DEVICE_COMPILE__
COUNTED(malloc, __libc_malloc, (size_t size), (size))
COUNTED(calloc, __libc_calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, __libc_realloc, (void *old, size_t size), (old, size))
COUNTED(aligned_alloc, __libc_memalign, (size_t alignment, size_t size), (alignment, size))

extern "C" int posix_memalign(void **memory, size_t alignment, size_t size) noexcept {
  return (*memory = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}
#endif

__global__ void add(int n, int a, const int *x, const int *y, int *out) {
  if (int(threadIdx.x) < n) out[threadIdx.x] = a * x[threadIdx.x] + y[threadIdx.x];
}

long allocations_of(int launches, hipStream_t stream, int *x, int *sum) {
  const long before = allocations;
  for (int i = 0; i < launches; ++i)
    add<<<1, 1, 0, stream>>>(1, 1, x, sum, sum);
  const long made = allocations - before;
  CHECK_KERNELS();
  return made;
}

// A stream's backlog grows to the most that it has had to hold, so make it hold that many.
void warm_up(int launches, hipStream_t stream, int *x, int *sum) {
  static std::atomic<bool> is_held;
  is_held = true;
  const auto hold = [](hipStream_t, hipError_t, void *) {
    while (is_held)
      std::this_thread::yield();
  };
  CHECK(hipStreamAddCallback(stream, hold, nullptr, 0));
  for (int i = 0; i < launches; ++i)
    add<<<1, 1, 0, stream>>>(1, 1, x, sum, sum);
  is_held = false;
  CHECK_KERNELS();
}

int main() {
  DeviceArray<int> x(std::vector<int>{1}), sum(std::vector<int>{0});
  hipStream_t own;
  CHECK(hipStreamCreate(&own));
  if (allocations_of(1, nullptr, x.get(), sum.get()) == 0)
    fail("the first launch loads code, so the counter must have moved");
  for (hipStream_t stream : {hipStream_t(), own}) {
    warm_up(500, stream, x.get(), sum.get());
    // Round the queue and its kernarg memory, but never filling them: ROCr allocates to sleep.
    for (int batch = 0; batch < 20; ++batch)
      expect_equal("allocations", allocations_of(500, stream, x.get(), sum.get()), 0l);
  }
  expect_equal("sum", sum.download(), {21001});
  return pass();
}
