// Prints what each GPU says of itself, and how many workgroups of some kernels it holds. With an
// argument, also what differs from run to run. Attribute 10017 should be the measured wall clock.
#include "check.h"

#include <chrono>
#include <unistd.h>

__global__ void light(int *out) { *out = 1; }

__global__ void shares(int *out) {
  __shared__ volatile int words[5000];
  words[*out] = 1;
}

__global__ void many_vgprs() { asm volatile("" ::: "v200"); }

__global__ void many_sgprs() { asm volatile("" ::: "s92"); }

template <class Kernel> void occupancy(const char *name, Kernel kernel) {
  for (const int size : {64, 200, 1024}) {
    int count;
    CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, size, 0));
    std::printf("%s of %d: %d\n", name, size, count);
  }
}

__global__ void read_clock(uint64_t *ticks) {
#if defined(__GFX11__) || defined(__GFX12__)
  *ticks = __builtin_amdgcn_s_sendmsg_rtnl(0x83);
#else
  *ticks = __builtin_amdgcn_s_memrealtime();
#endif
}

double wall_clock_khz() {
  using Clock = std::chrono::steady_clock;
  DeviceArray<uint64_t> ticks(3);
  Clock::time_point times[3];
  for (int i = 0; i < 3; ++i) {
    read_clock<<<1, 1>>>(ticks.get() + i);
    CHECK_KERNELS();
    times[i] = Clock::now();
    if (i == 1) usleep(500000);
  }
  const std::vector<uint64_t> got = ticks.download();
  return (got[2] - got[1]) / std::chrono::duration<double, std::milli>(times[2] - times[1]).count();
}

int main(int argc, char **) {
  // HIP 5.2.3 may crash further on.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  int count;
  CHECK(hipGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    CHECK(hipSetDevice(device));
    for (const int attribute : {4, 15, 16, 19, 22, 25, 57, 62, 63, 70, 71, 72, 74, 87, 92, 93, 95, 10011, 10015,
                                10016, 10017, 10018, 10019, 10020, 10021, 10022}) {
      int value;
      if (hipDeviceGetAttribute(&value, hipDeviceAttribute_t(attribute), device) == hipSuccess)
        std::printf("attribute %d: %d\n", attribute, value);
    }
    char address[32];
    CHECK(hipDeviceGetPCIBusId(address, sizeof address, device));
    size_t free, total;
    CHECK(hipMemGetInfo(&free, &total));
    std::printf("address: %s\ntotal: %zu\nfree: %zu\n", address, total, free);
    occupancy("light", light);
    occupancy("shares", shares);
    occupancy("many_vgprs", many_vgprs);
    occupancy("many_sgprs", many_sgprs);
    if (argc == 1) continue;
    CHECK(hipMemGetInfo(&free, &total));
    std::printf("free after loading: %zu\nmeasured wall clock: %.0f\n", free, wall_clock_khz());
  }
  return pass();
}
