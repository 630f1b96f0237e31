// Cooperative launches of two sizes on two streams, each between ordinary ones. With the argument
// `trap`, a stream dies first while a cooperative launch is waiting for it.
#include "check.h"

#include <hip/hip_cooperative_groups.h>

constexpr int kWidth = 64, kRounds = 3;

__global__ void scale(int *values) { values[blockIdx.x * kWidth + threadIdx.x] *= 3; }

// Every workgroup takes what the next one holds.
__global__ void rotate(int *values) {
  const auto grid = cooperative_groups::this_grid();
  const int own = grid.thread_rank(), next = values[(own + kWidth) % grid.size()];
  grid.sync();
  values[own] = grid.is_valid() ? next : -1;
}

__global__ void trap(volatile int *go) {
  while (!*go)
    __builtin_amdgcn_s_sleep(1);
  __builtin_trap();
}

hipError_t launch_rotate(int workgroups, int *values, hipStream_t stream) {
  void *parameters[] = {&values};
  return hipLaunchCooperativeKernel(rotate, workgroups, kWidth, parameters, 0, stream);
}

hipStream_t new_stream() {
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

void lose_a_stream() {
  int *go, *values;
  CHECK(hipHostMalloc(&go, sizeof *go));
  CHECK(hipMalloc(&values, kWidth * sizeof *values));
  hipStream_t stream = new_stream();
  *go = 0;
  trap<<<1, 1, 0, stream>>>(go);
  CHECK(launch_rotate(1, values, stream));
  *go = 1;
  expect_equal("the trap", int(hipStreamSynchronize(stream)), int(hipErrorLaunchFailure));
  (void)hipStreamDestroy(stream);
  (void)hipGetLastError();
}

int main(int argc, char **) {
  if (argc > 1) lose_a_stream();
  const int workgroups[] = {5, 8};
  const hipStream_t streams[] = {new_stream(), new_stream()};
  const std::vector<int> start = Random(1).integers<int>(8 * kWidth, 0, 1000);
  DeviceArray<int> values[] = {DeviceArray<int>(start), DeviceArray<int>(start)};
  for (int i : {0, 1})
    for (int round = 0; round < kRounds; round++) {
      scale<<<workgroups[i], kWidth, 0, streams[i]>>>(values[i].get());
      CHECK(launch_rotate(workgroups[i], values[i].get(), streams[i]));
    }
  for (int i : {0, 1}) {
    CHECK(hipStreamSynchronize(streams[i]));
    std::vector<int> want = start;
    for (int at = 0, size = workgroups[i] * kWidth; at < size; at++)
      want[at] = 27 * start[(at + kRounds * kWidth) % size];
    expect_equal("rotated", values[i].download(), want);
  }
  return pass();
}
