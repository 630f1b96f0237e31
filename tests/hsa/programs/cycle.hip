// Uses one of everything and gives it back, as many times as its argument says. A cycle that meets
// an error is abandoned; the last one must succeed.
#include "check.h"

#include <memory>

__global__ void add(int *sum, const int *first, const int *second) { *sum = *first + *second; }

#define TRY(...)                                                                                   \
  if (const hipError_t error = (__VA_ARGS__))                                                      \
  return error

template <class T> struct Owned {
  hipError_t (*release)(T);
  T handle{};
  ~Owned() {
    if (handle) (void)release(handle);
  }
};

hipError_t cycle() {
  int own = 40, sum = 0;
  void *mapped;
  Owned<void *> device{hipFree}, pinned{hipHostFree}, registered{hipHostUnregister};
  Owned<hipStream_t> stream{hipStreamDestroy};
  Owned<hipEvent_t> event{hipEventDestroy};
  TRY(hipMalloc(&device.handle, 4 << 20));
  TRY(hipHostMalloc(&pinned.handle, 4 << 20));
  TRY(hipHostRegister(&own, sizeof own, 0));
  registered.handle = &own;
  TRY(hipHostGetDevicePointer(&mapped, &own, 0));
  TRY(hipStreamCreate(&stream.handle));
  TRY(hipEventCreate(&event.handle));
  *(int *)pinned.handle = 2;
  add<<<1, 1, 0, stream.handle>>>((int *)device.handle, (int *)mapped, (int *)pinned.handle);
  TRY(hipGetLastError());
  TRY(hipEventRecord(event.handle, stream.handle));
  TRY(hipEventSynchronize(event.handle));
  TRY(hipMemcpy(&sum, device.handle, sizeof sum, hipMemcpyDeviceToHost));
  expect_equal("sum", sum, 42);
  return hipSuccess;
}

int main(int, char **argv) {
  for (int left = std::atoi(argv[1]); left > 1; --left) {
    if (const hipError_t error = cycle()) std::printf("%s\n", hipGetErrorName(error));
    (void)hipGetLastError();
  }
  CHECK(cycle());
  return pass();
}
