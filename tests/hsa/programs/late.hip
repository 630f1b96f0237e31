// An object that is older than the first call of HIP, and so is destroyed after ROCr's own.
#include "check.h"

__global__ void twice(int *value) { *value *= 2; }

__global__ void thrice(int *value) { *value *= 3; }

struct Late {
  int *early;

  ~Late() {
    int *fresh, result;
    hipStream_t stream;
    CHECK(hipMalloc(&fresh, 8 << 20));
    CHECK(hipStreamCreate(&stream));
    CHECK(hipMemcpy(fresh, early, sizeof result, hipMemcpyDeviceToDevice));
    thrice<<<1, 1, 0, stream>>>(fresh);
    CHECK_KERNELS();
    CHECK(hipMemcpy(&result, fresh, sizeof result, hipMemcpyDeviceToHost));
    expect_equal("result", result, 42);
    CHECK(hipStreamDestroy(stream));
    CHECK(hipFree(fresh));
    CHECK(hipFree(early));
    pass();
  }
};

int main() {
  static Late late;
  const int seven = 7;
  CHECK(hipMalloc(&late.early, sizeof seven));
  CHECK(hipMemcpy(late.early, &seven, sizeof seven, hipMemcpyHostToDevice));
  twice<<<1, 1>>>(late.early);
  CHECK_KERNELS();
}
