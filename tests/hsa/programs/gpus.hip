// Runs a kernel on every GPU, each with its own copy of a global, and passes a buffer from each
// to the next. Prints what became of each GPU.
#include "check.h"

constexpr int kCount = 1000;

__device__ int offset = 100;

__global__ void add(int *values) { values[threadIdx.x] += offset; }

// Lets `device` work on another's memory in place, if the machine allows it.
void work_on_peer(int device, int owner, int *memory, std::vector<int> &want) {
  int possible;
  CHECK(hipDeviceCanAccessPeer(&possible, device, owner));
  if (!possible) return;
  CHECK(hipDeviceEnablePeerAccess(owner, 0));
  add<<<1, kCount>>>(memory);
  CHECK_KERNELS();
  for (int &value : want)
    value += 100 + device;
  std::printf("%d reached %d\n", device, owner);
}

int main() {
  int count, owner = -1, *previous = nullptr;
  std::vector<int> want = Random(3).integers<int>(kCount, 0, 1000), got(kCount);
  const size_t bytes = kCount * sizeof(int);
  CHECK(hipGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    hipDeviceProp_t properties;
    CHECK(hipSetDevice(device));
    CHECK(hipGetDeviceProperties(&properties, device));
    int initial = 0;
    const hipError_t status = hipMemcpyFromSymbol(&initial, HIP_SYMBOL(offset), sizeof initial);
    std::printf("%s %s\n", properties.gcnArchName, hipGetErrorName(status));
    if (status != hipSuccess) {
      (void)hipGetLastError();
      continue;
    }
    expect_equal("initial offset", initial, 100);
    initial += device;
    CHECK(hipMemcpyToSymbol(HIP_SYMBOL(offset), &initial, sizeof initial));

    int *memory;
    CHECK(hipMalloc(&memory, bytes));
    if (previous) work_on_peer(device, owner, previous, want);
    CHECK(hipMemcpy(memory, previous ? previous : want.data(), bytes, hipMemcpyDefault));
    add<<<1, kCount>>>(memory);
    CHECK(hipMemcpy(got.data(), memory, bytes, hipMemcpyDeviceToHost));
    for (int &value : want)
      value += initial;
    expect_equal("values", got, want);
    previous = memory, owner = device;
  }
  return pass();
}
