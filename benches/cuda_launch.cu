// The host's time for one warm launch of a kernel with five arguments, by each way in turn.
#include <cuda.h>
#include <hipstate.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <vector>

extern "C" {
int hipStreamCreate(void **stream);
int hipLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
                    void *stream);
}

__global__ void saxpy(int n, float a, float *x, float *y, int tag) {
  if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x] + tag;
}

// A batch is too short to fill a queue, so no launch waits for the GPU.
constexpr int BATCH = 100, ROUNDS = 2000;
// Streams differ by up to 2%, so each way takes turns on as many as the driver has channels.
constexpr int STREAMS = 8;

#define OK(call) if ((call) != 0) fprintf(stderr, "failed: %s\n", #call), exit(1)

struct Way {
  const char *name;
  std::function<int(int stream)> launch;
  std::vector<double> nanoseconds;

  double median() {
    std::sort(nanoseconds.begin(), nanoseconds.end());
    return nanoseconds[nanoseconds.size() / 2];
  }
};

int main() {
  struct { int n; float a, *x, *y; int tag; } packed = {32, 2};
  OK(cudaMalloc(&packed.x, 256));
  packed.y = packed.x + 32;
  void *each[] = {&packed.n, &packed.a, &packed.x, &packed.y, &packed.tag};
  size_t sizes[] = {4, 4, 8, 8, 4}, size = 28;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  const uint32_t grid[] = {1, 1, 1}, block[] = {32, 1, 1};

  cudaStream_t bare[STREAMS], runtime[STREAMS];
  cudaFunction_t function;
  hipstate_stream own[STREAMS];
  hipstate_kernel kernel;
  void *hip[STREAMS];
  for (auto &stream : bare) OK(cudaStreamCreate(&stream));
  for (auto &stream : runtime) OK(cudaStreamCreate(&stream));
  for (auto &stream : own) OK(hipstate_stream_create(0, &stream));
  for (auto &stream : hip) OK(hipStreamCreate(&stream));
  OK(cudaGetFuncBySymbol(&function, (void *)saxpy));
  OK(hipstate_kernel_by_function((void *)saxpy, 0, &kernel));

  Way ways[] = {
      {"cuLaunchKernel", [&](int on) { return cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, bare[on], 0, extra); }},
      {"cudaLaunchKernel", [&](int on) { return cudaLaunchKernel((void *)saxpy, 1, 32, each, 0, runtime[on]); }},
      {"hipstate_launch", [&](int on) { return hipstate_launch(own[on], kernel, grid, block, 0, each, sizes, 5); }},
      {"hipLaunchKernel", [&](int on) { return hipLaunchKernel((void *)saxpy, 1, 32, each, 0, hip[on]); }},
  };
  std::mt19937 random;
  int order[] = {0, 1, 2, 3};
  for (int round = 0; round < ROUNDS; round++) {
    std::shuffle(order, order + 4, random);
    for (int index : order) {
      Way &way = ways[index];
      auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < BATCH; i++) OK(way.launch(round % STREAMS));
      std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
      way.nanoseconds.push_back(spent.count() / BATCH);
      OK(cudaDeviceSynchronize());
    }
  }

  cudaDeviceProp card;
  OK(cudaGetDeviceProperties(&card, 0));
  printf("%-24s median ns  of cuLaunchKernel's  of cudaLaunchKernel's\n", card.name);
  for (Way &way : ways)
    printf("%-24s %9.0f %20.3f %22.3f\n", way.name, way.median(), way.median() / ways[0].median(),
           way.median() / ways[1].median());
}
