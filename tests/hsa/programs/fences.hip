// Four launches on one stream: the first, one right behind it, one after the host has waited, and
// one after a copy that the stream knows nothing of.
#include "check.h"

__global__ void step(int *sum, const int *term) { *sum += *term; }

int main() {
  DeviceArray<int> sum(std::vector<int>{0}), one(std::vector<int>{1}), ten(1);
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  step<<<1, 1, 0, stream>>>(sum.get(), one.get());
  step<<<1, 1, 0, stream>>>(sum.get(), one.get());
  CHECK(hipStreamSynchronize(stream));
  step<<<1, 1, 0, stream>>>(sum.get(), one.get());
  ten.upload({10});
  step<<<1, 1, 0, stream>>>(sum.get(), ten.get());
  CHECK(hipStreamSynchronize(stream));
  expect_equal("sum", sum.download(), {13});
  return pass();
}
