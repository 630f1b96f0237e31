// Meets the fault that its argument names, then prints the result of each call that must still
// return. The simulated driver injects faults into the kernel called `victim`.
#include "check.h"

__global__ void victim(int *out) { *out = 1; }

__global__ void trap(int *) { __builtin_trap(); }

// Waits for the host, so that the fault comes while the host is busy with something else.
__global__ void late(volatile int *go, int *out) {
  while (!*go)
    __builtin_amdgcn_s_sleep(1);
  *out = 1;
}

__global__ void hungry(int *out) {
  volatile int stack[4096];
  stack[*out] = 1;
}

#define REPORT(name, call) std::printf(name " %s\n", hipGetErrorName(call))

void run_out_of_memory() {
  void *memory;
  REPORT("huge", hipMalloc(&memory, size_t(1) << 30));
  (void)hipGetLastError();
  DeviceArray<int> out(1);
  victim<<<1, 1>>>(out.get());
  CHECK_KERNELS();
  expect_equal("after the failure", out.download(), {1});
}

void fault_during_copies(int *device) {
  int *go;
  hipStream_t stream;
  CHECK(hipHostMalloc(&go, sizeof *go));
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  *go = 0;
  late<<<1, 1, 0, stream>>>(go, nullptr);
  hipError_t status = hipSuccess;
  for (int round = 0; status == hipSuccess; ++round) {
    *go = round >= 3;
    status = round % 2 ? hipMemset(device, 0, 4) : hipMemcpy(device, &round, 4, hipMemcpyDefault);
  }
  REPORT("copies", status);
}

void trap_ahead_of_others(int *device) {
  int *go;
  hipStream_t streams[4];
  hipEvent_t event;
  CHECK(hipHostMalloc(&go, sizeof *go));
  CHECK(hipEventCreate(&event));
  for (hipStream_t &stream : streams)
    CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  *go = 0;
  late<<<1, 1, 0, streams[0]>>>(go, device);
  trap<<<1, 1, 0, streams[0]>>>(device);
  for (int i : {1, 2}) {
    CHECK(hipEventRecord(event, streams[i - 1]));
    CHECK(hipStreamWaitEvent(streams[i], event, 0));
  }
  *go = 1;
  REPORT("follower", hipStreamSynchronize(streams[2]));
  victim<<<1, 1, 0, streams[3]>>>(device);
  REPORT("bystander", hipStreamSynchronize(streams[3]));
}

int main(int, char **argv) {
  const std::string fault = argv[1];
  if (fault == "memory") {
    run_out_of_memory();
    return pass();
  }
  int *device, host = 0;
  const hipError_t started = hipMalloc(&device, sizeof host);
  if (started != hipSuccess) {
    REPORT("start", started);
    return 0;
  }
  CHECK(hipMemset(device, 0, sizeof host));

  if (fault == "busy") fault_during_copies(device);
  else if (fault == "followed") trap_ahead_of_others(device);
  else if (fault == "trap") trap<<<1, 1>>>(device);
  else if (fault == "scratch") hungry<<<4096, 256>>>(device);
  else if (fault == "host") victim<<<1, 1>>>(&host);
  else victim<<<1, 1>>>(device);
  REPORT("launch", hipGetLastError());
  // More than a queue holds, so a queue that has died must not be waited for.
  for (int i = 0; fault == "flood" && i < 20000; ++i)
    victim<<<1, 1>>>(device);
  REPORT("synchronize", hipDeviceSynchronize());
  REPORT("copy", hipMemcpy(&host, device, sizeof host, hipMemcpyDeviceToHost));
  (void)hipFree(device);
}
