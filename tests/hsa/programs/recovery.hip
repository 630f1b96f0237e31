// After a trap on the null stream, memory is freed and streams work. AMD's HIP aborts instead.
#include "check.h"

__global__ void trap() { __builtin_trap(); }

__global__ void store(int *out, int value) { *out = value; }

void works(hipStream_t stream, int value) {
  DeviceArray<int> out(1);
  store<<<1, 1, 0, stream>>>(out.get(), value);
  CHECK(hipStreamSynchronize(stream));
  expect_equal("after a trap", out.download(), {value});
}

int main() {
  for (int round = 0; round < 3; ++round) {
    void *memory;
    hipStream_t stream;
    CHECK(hipMalloc(&memory, 1 << 20));
    trap<<<1, 1>>>();
    CHECK(hipFree(memory));
    if (hipFree(memory) == hipSuccess) fail("the memory had not been freed");
    const hipError_t status = round == 0 ? hipDeviceSynchronize() : round == 1 ? hipStreamSynchronize(nullptr) : hipDeviceReset();
    expect_equal<int>("the trap", status, round == 2 ? hipSuccess : hipErrorLaunchFailure);
    works(nullptr, round);
    CHECK(hipStreamCreate(&stream));
    works(stream, round + 10);
    CHECK(hipStreamDestroy(stream));
  }
  return pass();
}
