// Three steps of a relaxation, captured from two streams, and then a graph that is built by hand.
#include <cstdio>
#include <cuda_runtime.h>
#include <vector>

#define CHECK(call) if (cudaError_t error = (call)) return printf("line %d: %s\n", __LINE__, cudaGetErrorName(error)), 1

__global__ void relax(int *to, const int *from, int n, int bias) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = (from[(i + n - 1) % n] + from[i] + from[(i + 1) % n]) % 1000 + bias;
}

__global__ void total(int *sum, const int *values, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(sum, values[i]);
}

__global__ void greet(int number) { printf("node %d\n", number); }

int main() {
  const int n = 10000;
  int *a, *b, *sum, *result;
  std::vector<int> start(n);
  for (int i = 0; i < n; i++) start[i] = i % 17;
  CHECK(cudaMalloc(&a, n * sizeof(int)));
  CHECK(cudaMalloc(&sum, sizeof(int)));
  CHECK(cudaMallocHost(&result, sizeof(int)));
  CHECK(cudaMemcpy(a, start.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  cudaStream_t stream, side;
  cudaEvent_t fork, join;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamCreate(&side));
  CHECK(cudaEventCreate(&fork));
  CHECK(cudaEventCreate(&join));

  cudaGraph_t graph;
  cudaGraphExec_t exec = nullptr;
  for (int bias = 0; bias < 3; bias++) {
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaEventRecord(fork, stream));
    CHECK(cudaStreamWaitEvent(side, fork));
    CHECK(cudaMemsetAsync(sum, 0, sizeof(int), side));
    CHECK(cudaEventRecord(join, side));
    CHECK(cudaMallocAsync(&b, n * sizeof(int), stream));
    relax<<<(n + 255) / 256, 256, 0, stream>>>(b, a, n, bias);
    relax<<<(n + 255) / 256, 256, 0, stream>>>(a, b, n, bias);
    CHECK(cudaFreeAsync(b, stream));
    CHECK(cudaStreamWaitEvent(stream, join));
    total<<<(n + 255) / 256, 256, 0, stream>>>(sum, a, n);
    CHECK(cudaMemcpyAsync(result, sum, sizeof(int), cudaMemcpyDeviceToHost, stream));
    CHECK(cudaLaunchHostFunc(stream, [](void *result) { printf("sum %d\n", *(int *)result); }, result));
    CHECK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(exec ? cudaGraphExecUpdate(exec, graph, &outcome) : cudaGraphInstantiate(&exec, graph));
    for (int step = 0; step < 2; step++) CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
  }
  size_t count, kinds[12] = {};
  CHECK(cudaGraphGetNodes(graph, nullptr, &count));
  std::vector<cudaGraphNode_t> nodes(count);
  CHECK(cudaGraphGetNodes(graph, nodes.data(), &count));
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type;
    CHECK(cudaGraphNodeGetType(node, &type));
    kinds[type]++;
  }
  for (size_t kind : kinds) printf("%zu ", kind);
  printf("\n");

  int number = 1;
  void *arguments[] = {&number};
  cudaKernelNodeParams launch = {(void *)greet, dim3(1), dim3(1), 0, arguments, nullptr};
  cudaMemsetParams fill = {sum, 0, 0x0102, 2, 2, 1};
  cudaGraphNode_t first, second, third, fourth;
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &launch));
  number = 2;
  CHECK(cudaGraphAddKernelNode(&second, graph, &first, 1, &launch));
  CHECK(cudaGraphAddMemsetNode(&third, graph, &second, 1, &fill));
  CHECK(cudaGraphAddMemcpyNode1D(&fourth, graph, &third, 1, result, sum, sizeof(int), cudaMemcpyDeviceToHost));
  CHECK(cudaGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  CHECK(cudaGraphLaunch(exec, stream));
  number = 3;
  CHECK(cudaGraphExecKernelNodeSetParams(exec, second, &launch));
  CHECK(cudaGraphNodeSetEnabled(exec, first, 0));
  CHECK(cudaGraphLaunch(exec, stream));
  CHECK(cudaDeviceSynchronize());
  printf("%x\n", *result);

  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  printf("%s\n", cudaGetErrorName(cudaStreamSynchronize(stream)));
  printf("%s\n", cudaGetErrorName(cudaStreamEndCapture(stream, &graph)));
}
