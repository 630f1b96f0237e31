// Asks the last GPU for each kind of memory, each in a size of its own, and has a kernel use it.
// Prints each kind's name and size. An argument of 6 or 7 adds the kinds of that release of HIP.
#include "check.h"

#include <functional>
#include <sys/mman.h>

__global__ void twice(int *word) { *word *= 2; }

void use(const char *name, bool is_on_device, std::function<hipError_t(void **, size_t)> get) {
  static size_t size = 100 << 12;
  void *memory, *seen;
  std::printf("%s %zu\n", name, size += 1 << 12);
  CHECK(get(&memory, size));
  hipPointerAttribute_t attributes;
  CHECK(hipPointerGetAttributes(&attributes, seen = memory));
  expect_equal(name, attributes.hostPointer == nullptr, is_on_device);
  if (!is_on_device) CHECK(hipHostGetDevicePointer(&seen, memory, 0));
  int word = 21;
  CHECK(hipMemcpy(memory, &word, sizeof word, hipMemcpyDefault));
  twice<<<1, 1>>>(static_cast<int *>(seen));
  CHECK_KERNELS();
  CHECK(hipMemcpy(&word, memory, sizeof word, hipMemcpyDefault));
  expect_equal(name, word, 42);
}

void device(const char *name, unsigned flags) {
  use(name, true, [=](void **memory, size_t size) { return hipExtMallocWithFlags(memory, size, flags); });
}

void host(const char *name, unsigned flags) {
  use(name, false, [=](void **memory, size_t size) { return hipHostMalloc(memory, size, flags); });
}

void registered(const char *name, unsigned flags) {
  use(name, false, [=](void **memory, size_t size) {
    *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return hipHostRegister(*memory, size, flags);
  });
}

int main(int argc, char **argv) {
  const int release = argc > 1 ? std::atoi(argv[1]) : 5;
  int count;
  CHECK(hipGetDeviceCount(&count));
  CHECK(hipSetDevice(count - 1));
  device("device", 0);
  host("host", 0);
  host("portable", hipHostMallocPortable);
  host("mapped", hipHostMallocMapped);
  host("write-combined", hipHostMallocWriteCombined);
  host("numa-user", hipHostMallocNumaUser);
  host("coherent", hipHostMallocCoherent);
  host("non-coherent", hipHostMallocNonCoherent | hipHostMallocMapped);
  use("hipMallocHost", false, [](void **memory, size_t size) { return hipMallocHost(memory, size); });
  registered("registered", 0);
  if (release >= 6) {
    device("device-fine", 1);
    device("device-uncached", 3);
    device("device-contiguous", 4);
  }
  if (release >= 7) {
    host("host-uncached", 0x10000000);
    registered("registered-coarse", 8);
    registered("registered-uncached", 0x80000000);
  }
  return pass();
}
