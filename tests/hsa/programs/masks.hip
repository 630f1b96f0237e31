// On each of two GPUs, a kernel on the first and the third multiprocessor. Prints their link.
#include "check.h"

__global__ void masked(int *out) { *out = 1; }

int main() {
  for (int device = 0; device < 2; ++device) {
    const uint32_t mask = 0b101;
    hipStream_t stream;
    CHECK(hipSetDevice(device));
    CHECK(hipExtStreamCreateWithCUMask(&stream, 1, &mask));
    DeviceArray<int> out(1);
    masked<<<1, 1, 0, stream>>>(out.get());
    CHECK(hipStreamSynchronize(stream));
    expect_equal("the kernel's word", out.download(), {1});
  }
  uint32_t kind, hops;
  CHECK(hipExtGetLinkTypeAndHopCount(0, 1, &kind, &hops));
  std::printf("a link of kind %u and %u hops\n", kind, hops);
  return pass();
}
