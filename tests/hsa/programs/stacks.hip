// Scratch of a known size that grows from kernel to kernel, then recursion whose depth only the
// stack limit allows for. An argument is a limit to try first, which must be refused.
#include "check.h"

#include <dlfcn.h>

// HIP 5.2 has neither this call nor a name for the limit.
const auto hipDeviceSetLimit = (hipError_t(*)(int, size_t))dlsym(
    dlopen("libamdhip64.so.6", RTLD_NOW), "hipDeviceSetLimit");
constexpr int kStackSize = 0;

template <int Words> __host__ __device__ unsigned shuffle(unsigned seed) {
  volatile unsigned words[Words];
  for (int i = 0; i < Words; i += 16)
    words[i] = seed * i;
  return words[seed * 16 % Words] + words[Words - 16];
}

template <int Words> __global__ void fixed(unsigned *out) {
  out[threadIdx.x] = shuffle<Words>(threadIdx.x);
}

__host__ __device__ __attribute__((noinline)) unsigned descend(unsigned depth) {
  volatile unsigned frame[16];
  frame[depth % 16] = depth;
  return depth == 0 ? 0 : 3 * descend(depth - 1) + frame[depth % 16];
}

__global__ void dynamic(unsigned *out) { out[threadIdx.x] = descend(3 * threadIdx.x); }

void test(void (*kernel)(unsigned *), unsigned (*reference)(unsigned)) {
  DeviceArray<unsigned> out(70);
  std::vector<unsigned> want;
  for (unsigned i = 0; i < 70; ++i)
    want.push_back(reference(i));
  kernel<<<1, 70>>>(out.get());
  CHECK_KERNELS();
  expect_equal("results", out.download(), want);
}

void refuse(size_t limit) {
  hipError_t status = hipDeviceSetLimit(kStackSize, limit);
  if (status == hipSuccess) {
    dynamic<<<1, 1>>>(nullptr);
    status = hipGetLastError();
  }
  (void)hipGetLastError();
  if (status == hipSuccess) fail("a stack of %zu bytes was accepted", limit);
}

int main(int argc, char **argv) {
  if (!hipDeviceSetLimit) fail("the runtime has no hipDeviceSetLimit");
  if (argc > 1) refuse(std::atol(argv[1]));
  test(fixed<64>, shuffle<64>);
  test(fixed<1024>, shuffle<1024>);
  // So much that ROCr lends it for one dispatch at a time.
  test(fixed<16384>, shuffle<16384>);
  test(fixed<16384>, shuffle<16384>);
  test(fixed<64>, shuffle<64>);
  CHECK(hipDeviceSetLimit(kStackSize, 40000));
  test(dynamic, [](unsigned i) { return descend(3 * i); });
  return pass();
}
