// Each kind of copy and fill between the kernels `before` and `after`, in a stream that is warm.
#include "check.h"

#include <functional>

__global__ void before(int *from) { *from += 1; }

__global__ void after(int *to) { to[1] = *to; }

__global__ void warm() {}

int main() {
  constexpr size_t pitch = 1024, width = 1000, height = 2048;
  int *from, *to, *pinned;
  CHECK(hipMalloc(&from, pitch * height));
  CHECK(hipMalloc(&to, pitch * height));
  CHECK(hipHostMalloc(&pinned, pitch * height));
  *pinned = 77;
  CHECK(hipMemset(from, 0, sizeof *from));
  const hipMemcpyKind kind = hipMemcpyDeviceToDevice;
  const std::pair<std::function<hipError_t()>, int> cases[] = {
      {[&] { return hipMemcpy2DAsync(to, pitch, from, pitch, width, height, kind); }, 1},
      {[&] { return hipMemcpyAsync(to, from, pitch * height, kind); }, 2},
      {[&] { return hipMemcpy2D(to, pitch, from, pitch, width, height, kind); }, 3},
      {[&] { return hipMemcpy(to, from, pitch * height, kind); }, 4},
      {[&] { return hipMemsetAsync(to, 1, pitch * height); }, 0x01010101},
      {[&] { return hipMemset(to, 2, pitch * height); }, 0x02020202},
      {[&] { return hipMemsetD16Async(to, 0x0304, 999); }, 0x03040304},
      {[&] { return hipMemsetD32Async(to, 5, 999); }, 5},
      {[&] { return hipMemset2DAsync(to, pitch, 6, width, 8); }, 0x06060606},
      {[&] { return hipMemcpyAsync(to, pinned, 64, hipMemcpyHostToDevice); }, 77},
  };
  for (const auto &[transfer, want] : cases) {
    warm<<<1, 1>>>();
    CHECK_KERNELS();
    before<<<1, 1>>>(from);
    CHECK(transfer());
    after<<<1, 1>>>(to);
    CHECK_KERNELS();
    int got;
    CHECK(hipMemcpy(&got, to + 1, sizeof got, hipMemcpyDeviceToHost));
    expect_equal("what the second kernel read", got, want);
  }
  return pass();
}
