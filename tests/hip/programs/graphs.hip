// Graphs, built by hand and captured. Usage: graphs [NODES]
#include "status.h"

#include <thread>

__global__ void append(long *digits, int digit) { *digits = *digits * 10 + digit; }
__global__ void add_one(int *values) { values[blockIdx.x * blockDim.x + threadIdx.x]++; }
// The order of `a` and `b` matters, and so does whether they were ready.
__global__ void mix(unsigned *to, const unsigned *a, const unsigned *b, unsigned salt) { *to = *a * 31 + *b * 7 + salt; }

__device__ int table[8];

static hipGraph_t new_graph() {
  hipGraph_t graph;
  CHECK(hipGraphCreate(&graph, 0));
  return graph;
}

static hipGraphExec_t instantiate(hipGraph_t graph, unsigned long long flags = 0) {
  hipGraphExec_t exec;
  CHECK(hipGraphInstantiateWithFlags(&exec, graph, flags));
  return exec;
}

static void run(hipGraphExec_t exec, hipStream_t stream, int times = 1) {
  while (times--) CHECK(hipGraphLaunch(exec, stream));
  CHECK(hipStreamSynchronize(stream));
}

template <class Work> hipGraph_t capture(hipStream_t stream, Work work) {
  hipGraph_t graph;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  work();
  CHECK(hipGetLastError());
  CHECK(hipStreamEndCapture(stream, &graph));
  return graph;
}

static std::vector<hipGraphNode_t> nodes_of(hipGraph_t graph) {
  size_t count;
  CHECK(hipGraphGetNodes(graph, nullptr, &count));
  std::vector<hipGraphNode_t> nodes(count);
  CHECK(hipGraphGetNodes(graph, nodes.data(), &count));
  return nodes;
}

static hipKernelNodeParams launch_of(void *kernel, void **arguments) {
  hipKernelNodeParams launch{};
  launch.func = kernel, launch.gridDim = launch.blockDim = dim3(1), launch.kernelParams = arguments;
  return launch;
}

static hipGraphNode_t add_append(hipGraph_t graph, std::vector<hipGraphNode_t> after, long *digits, int digit) {
  void *arguments[] = {&digits, &digit};
  const hipKernelNodeParams launch = launch_of((void *)append, arguments);
  hipGraphNode_t node;
  CHECK(hipGraphAddKernelNode(&node, graph, after.data(), after.size(), &launch));
  return node;
}

// Pageable memory is read and written when the graph gets there, and not when it is launched.
static void every_kind_of_node(hipStream_t stream) {
  constexpr int kCount = 1 << 16;
  static std::vector<int> in(kCount), out(kCount);
#ifdef __NVCC__
  // CUDA may read pageable memory before a host node has written it.
  CHECK(hipHostRegister(in.data(), 4 * kCount, 0));
#endif
  DeviceArray<int> values(2 * kCount);
  const hipGraph_t graph = new_graph();
  hipGraphNode_t produce, upload, fill, joined, kernel, to_symbol, from_symbol, download, record;
  hipHostNodeParams host{[](void *) { for (int &value : in) value += 5; }, nullptr};
  CHECK(hipGraphAddHostNode(&produce, graph, nullptr, 0, &host));
  CHECK(hipGraphAddMemcpyNode1D(&upload, graph, &produce, 1, values.get(), in.data(), 4 * kCount, hipMemcpyHostToDevice));
  hipMemsetParams rows{};
  rows.dst = values.get() + kCount, rows.elementSize = 4, rows.value = 0x01020304;
  rows.width = 3, rows.height = 2, rows.pitch = 256;
  CHECK(hipGraphAddMemsetNode(&fill, graph, nullptr, 0, &rows));
  const hipGraphNode_t both[] = {upload, fill};
  CHECK(hipGraphAddEmptyNode(&joined, graph, both, 2));
  const hipGraph_t child = capture(stream, [&] { add_one<<<2 * kCount / 256, 256, 0, stream>>>(values.get()); });
  CHECK(hipGraphAddChildGraphNode(&kernel, graph, &joined, 1, child));
  CHECK(hipGraphDestroy(child));
  CHECK(hipGraphAddMemcpyNodeToSymbol(&to_symbol, graph, &kernel, 1, HIP_SYMBOL(table), values.get(), 8, 4, hipMemcpyDeviceToDevice));
  int *from_table = new_pinned<int>(1);
  CHECK(hipGraphAddMemcpyNodeFromSymbol(&from_symbol, graph, &to_symbol, 1, from_table, HIP_SYMBOL(table), 4, 8, hipMemcpyDeviceToHost));
  hipMemcpy3DParms volume{};
  volume.srcPtr = make_hipPitchedPtr(values.get() + kCount, 256, 16, 2);
  volume.dstPtr = make_hipPitchedPtr(out.data(), 16, 16, 2);
  volume.extent = make_hipExtent(16, 2, 1), volume.kind = hipMemcpyDeviceToHost;
  CHECK(hipGraphAddMemcpyNode(&download, graph, &kernel, 1, &volume));
  const hipEvent_t done = new_event();
  CHECK(hipGraphAddEventRecordNode(&record, graph, &download, 1, done));

  hipGraphNodeType type;
  hipMemsetParams rows_back;
  hipMemcpy3DParms volume_back;
  hipEvent_t done_back;
  CHECK(hipGraphNodeGetType(kernel, &type));
  CHECK(hipGraphMemsetNodeGetParams(fill, &rows_back));
  CHECK(hipGraphMemcpyNodeGetParams(download, &volume_back));
  CHECK(hipGraphEventRecordNodeGetEvent(record, &done_back));
  EXPECT(type == hipGraphNodeTypeGraph && rows_back.value == rows.value && rows_back.pitch == 256);
  EXPECT(volume_back.dstPtr.ptr == out.data() && volume_back.extent.height == 2 && done_back == done);

  const hipGraphExec_t exec = instantiate(graph);
  CHECK(hipGraphDestroy(graph));
  for (int time = 0; time < 3; time++) CHECK(hipGraphLaunch(exec, stream));
  // What is in flight goes on.
  CHECK(hipGraphExecDestroy(exec));
  CHECK(hipEventSynchronize(done));
  EXPECT(out[0] == 0x01020305 && out[3] == 0x7b7b7b7b + 3 && out[6] == 0x01020305);
  CHECK(hipStreamSynchronize(stream));
  expect_equal("the last value", values.download()[kCount - 1], 16);
  expect_equal("the one through the table", *from_table, 16);
}

// Each node mixes two earlier ones. It is made before them, and linked afterwards.
static void any_shape_keeps_its_order(hipStream_t stream, int count) {
  DeviceArray<unsigned> values(std::vector<unsigned>(count + 1));
  std::vector<unsigned> expected(count + 1);
  std::vector<hipGraphNode_t> nodes(count + 1), from, to;
  std::vector<int> first(count + 1), second(count + 1);
  const hipGraph_t graph = new_graph();
  Random random(count);
  for (int i = 1; i <= count; i++) {
    first[i] = std::max(0, i - 1 - int(random.bits32() % 9)), second[i] = random.bits32() % i;
    expected[i] = expected[first[i]] * 31 + expected[second[i]] * 7 + i;
  }
  for (int i = count; i > 0; i--) {
    unsigned *own = values.get() + i, *a = values.get() + first[i], *b = values.get() + second[i];
    void *arguments[] = {&own, &a, &b, &i};
    const hipKernelNodeParams launch = launch_of((void *)mix, arguments);
    CHECK(hipGraphAddKernelNode(&nodes[i], graph, nullptr, 0, &launch));
  }
  for (int i = 1; i <= count; i++)
    for (int other : {first[i], second[i] == first[i] ? 0 : second[i]})
      if (other) from.push_back(nodes[other]), to.push_back(nodes[i]);
  CHECK(hipGraphAddDependencies(graph, from.data(), to.data(), from.size()));
  hipGraph_t copy;
  CHECK(hipGraphClone(&copy, graph));
  size_t edges;
  CHECK(hipGraphGetEdges(copy, nullptr, nullptr, &edges));
  EXPECT(edges == from.size());
  const hipGraphExec_t exec = instantiate(copy);
  run(exec, stream);
  expect_equal("the mixed values", values.download(), expected);
  CHECK(hipGraphExecDestroy(exec));
  for (hipGraph_t each : {graph, copy}) CHECK(hipGraphDestroy(each));
}

static void captures_fork_and_join(hipStream_t stream) {
  long *digits = new_pinned<long>(2);
  const hipStream_t other = new_stream();
  const hipEvent_t forked = new_event(), joined = new_event();
  hipStreamCaptureStatus status;
  unsigned long long id, other_id;
  const hipGraph_t graph = capture(stream, [&] {
    append<<<1, 1, 0, stream>>>(digits, 1);
    CHECK(hipEventRecord(forked, stream));
    CHECK(hipStreamWaitEvent(other, forked, 0));
    CHECK(hipMemcpyAsync(digits + 1, digits, sizeof(long), hipMemcpyDefault, other));
    append<<<1, 1, 0, other>>>(digits + 1, 2);
    CHECK(hipStreamGetCaptureInfo(stream, &status, &id));
    CHECK(hipStreamGetCaptureInfo(other, &status, &other_id));
    EXPECT(status == hipStreamCaptureStatusActive && id == other_id);
    CHECK(hipEventRecord(joined, other));
    CHECK(hipStreamWaitEvent(stream, joined, 0));
    append<<<1, 1, 0, stream>>>(digits, 3);
  });
  CHECK(hipStreamIsCapturing(other, &status));
  CHECK(hipDeviceSynchronize());
  EXPECT(status == hipStreamCaptureStatusNone && digits[0] == 0 && nodes_of(graph).size() == 4);
  // A launch follows the one before it, in whichever stream.
  const hipGraphExec_t exec = instantiate(graph);
  CHECK(hipGraphLaunch(exec, stream));
  run(exec, other);
  EXPECT(digits[0] == 1313 && digits[1] == 1312);
}

static void updates_affect_later_launches(hipStream_t stream) {
  long *digits = new_pinned<long>(1);
  auto two = [&](int a, int b) {
    return capture(stream, [&] { append<<<1, 1, 0, stream>>>(digits, a), append<<<1, 1, 0, stream>>>(digits, b); });
  };
  const hipGraph_t graph = two(1, 2);
  const hipGraphExec_t exec = instantiate(graph);
  hipGraphNode_t culprit, last = nodes_of(graph)[1];
  hipGraphExecUpdateResult result;
  CHECK(hipGraphLaunch(exec, stream));
  CHECK(hipGraphExecUpdate(exec, two(3, 4), &culprit, &result));
  CHECK(hipGraphLaunch(exec, stream));
  hipKernelNodeParams launch;
  CHECK(hipGraphKernelNodeGetParams(last, &launch));
  EXPECT(launch.func == (void *)append && *(int *)launch.kernelParams[1] == 2 && launch.blockDim.x == 1);
  int five = 5;
  void *arguments[] = {launch.kernelParams[0], &five};
  launch.kernelParams = arguments;
  CHECK(hipGraphExecKernelNodeSetParams(exec, last, &launch));
  run(exec, stream);
  EXPECT(*digits == 123435);

  const hipGraph_t longer = two(1, 2);
  add_append(longer, {}, digits, 9);
  EXPECT_STATUS(hipErrorGraphExecUpdateFailure, hipGraphExecUpdate(exec, longer, &culprit, &result));
  EXPECT(result == hipGraphExecUpdateErrorTopologyChanged);
  const hipGraph_t other_kind = capture(stream, [&] {
    append<<<1, 1, 0, stream>>>(digits, 7);
    CHECK(hipMemsetAsync(digits, 0, 8, stream));
  });
  EXPECT_STATUS(hipErrorGraphExecUpdateFailure, hipGraphExecUpdate(exec, other_kind, &culprit, &result));
  EXPECT(result == hipGraphExecUpdateErrorNodeTypeChanged && culprit == nodes_of(other_kind)[1]);
  // An update that fails changes nothing.
  run(exec, stream);
  EXPECT(*digits == 12343535);
}

static void allocations_are_nodes(hipStream_t stream) {
  constexpr int kCount = 1 << 18;
  int *result = new_pinned<int>(1), *kept;
  size_t free_before, free_after, total;
  CHECK(hipMemGetInfo(&free_before, &total));
  const hipGraph_t graph = capture(stream, [&] {
    for (int round = 0; round < 200; round++) {
      int *scratch;
      CHECK(hipMallocAsync((void **)&scratch, 4 * kCount, stream));
      CHECK(hipMemcpyAsync(scratch + 9, result, 4, hipMemcpyDefault, stream));
      add_one<<<1, 1, 0, stream>>>(scratch + 9);
      CHECK(hipMemcpyAsync(result, scratch + 9, 4, hipMemcpyDefault, stream));
      CHECK(hipFreeAsync(scratch, stream));
    }
    CHECK(hipMallocAsync((void **)&kept, 4, stream));
    CHECK(hipMemcpyAsync(kept, result, 4, hipMemcpyDefault, stream));
  });
  const hipGraphExec_t exec = instantiate(graph);
  run(exec, stream);
  CHECK(hipMemGetInfo(&free_after, &total));
  HIP_ONLY(EXPECT(free_before - free_after < 40 * kCount));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphLaunch(exec, stream));
  CHECK(hipFreeAsync(kept, stream));
  run(exec, stream);
  // What a launch has left allocated outlives its graph.
  CHECK(hipGraphExecDestroy(exec));
  CHECK(hipGraphDestroy(graph));
  int value;
  CHECK(hipMemcpy(&value, kept, 4, hipMemcpyDeviceToHost));
  EXPECT(value == 400);
  CHECK(hipFree(kept));
  EXPECT_STATUS(hipErrorInvalidValue, hipFree(kept));
}

static void capture_refuses(hipStream_t stream) {
  long *digits = new_pinned<long>(1);
  const hipStream_t other = new_stream();
  const hipEvent_t event = new_event();
  hipGraph_t graph;
  void *memory;
  auto begin = [&](hipStreamCaptureMode mode = hipStreamCaptureModeGlobal) {
    CHECK(hipStreamBeginCapture(stream, mode));
    append<<<1, 1, 0, stream>>>(digits, 1);
    CHECK(hipEventRecord(event, stream));
  };
  auto elsewhere = [](auto work) { std::thread(work).join(); };
  EXPECT_STATUS(hipErrorStreamCaptureUnsupported, hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal));

  begin();
  EXPECT_STATUS(hipErrorIllegalState, hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  EXPECT_STATUS(hipErrorCapturedEvent, hipEventQuery(event));
  EXPECT_STATUS(hipErrorStreamCaptureInvalidated, hipMemsetAsync(digits, 0, 8, stream));
  EXPECT_STATUS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));

  begin();
  CHECK(hipStreamWaitEvent(other, event, 0));
  append<<<1, 1, 0, other>>>(digits, 2);
  HIP_ONLY(EXPECT_STATUS(hipErrorStreamCaptureUnmatched, hipStreamEndCapture(other, &graph)));
  EXPECT_STATUS(hipErrorStreamCaptureUnjoined, hipStreamEndCapture(stream, &graph));

  begin();
  elsewhere([&] { EXPECT_STATUS(hipErrorStreamCaptureUnsupported, hipMalloc(&memory, 8)); });
  (void)hipStreamEndCapture(stream, &graph), (void)hipGetLastError();

  begin(hipStreamCaptureModeThreadLocal);
  elsewhere([&] { CHECK(hipMalloc(&memory, 8)); });
  hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
  CHECK(hipThreadExchangeStreamCaptureMode(&mode));
  CHECK(hipMalloc(&memory, 8));
  CHECK(hipThreadExchangeStreamCaptureMode(&mode));
  HIP_ONLY(elsewhere([&] { EXPECT_STATUS(hipErrorStreamCaptureWrongThread, hipStreamEndCapture(stream, &graph)); }));
  CHECK(hipStreamEndCapture(stream, &graph));

  begin(hipStreamCaptureModeRelaxed);
  CHECK(hipMalloc(&memory, 8));
  elsewhere([&] { CHECK(hipStreamEndCapture(stream, &graph)); });

  // Both streams run work again, and none of the above ran.
  append<<<1, 1, 0, other>>>(digits, 7);
  CHECK(hipStreamSynchronize(other));
  run(instantiate(graph), stream);
  EXPECT(*digits == 71);
}

static void mistakes_get_errors(hipStream_t stream) {
  long *digits = new_pinned<long>(1);
  const hipGraph_t graph = new_graph(), other = new_graph();
  const hipGraphNode_t a = add_append(graph, {}, digits, 1), b = add_append(graph, {a}, digits, 2);
  hipGraphNode_t node;
  hipGraphExec_t exec;
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphAddDependencies(graph, &a, &b, 1));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphAddEmptyNode(&node, other, &a, 1));
  CHECK(hipGraphAddDependencies(graph, &b, &a, 1));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphInstantiateWithFlags(&exec, graph, 0));
  CHECK(hipGraphRemoveDependencies(graph, &a, &b, 1));
  exec = instantiate(graph);
  run(exec, stream);
  EXPECT(*digits == 21);
#ifndef __NVCC__
  CHECK(hipGraphDestroyNode(a));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphDestroyNode(a));
  CHECK(hipGraphDestroy(graph));
  EXPECT_STATUS(hipErrorIllegalState, hipGraphDestroy(graph));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphAddEmptyNode(&node, graph, nullptr, 0));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphDestroyNode(b));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphLaunch((hipGraphExec_t)stream, stream));
  const hipStream_t doomed = new_stream();
  CHECK(hipStreamBeginCapture(doomed, hipStreamCaptureModeGlobal));
  CHECK(hipStreamDestroy(doomed));
  EXPECT_STATUS(hipErrorContextIsDestroyed, hipGraphLaunch(exec, doomed));
  CHECK(hipGraphExecDestroy(exec));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphLaunch(exec, stream));

  // A graph keeps no memory alive, and finds out that it is gone.
  void *memory;
  CHECK(hipMalloc(&memory, 64));
  exec = instantiate(capture(stream, [&] { CHECK(hipMemsetAsync(memory, 0, 64, stream)); }));
  CHECK(hipFree(memory));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphLaunch(exec, stream));

  hipGraph_t innermost = other;
  hipError_t error = hipSuccess;
  for (int depth = 0; depth < 1000 && error == hipSuccess; depth++) {
    error = hipGraphAddChildGraphNode(&node, innermost, nullptr, 0, new_graph());
    if (error == hipSuccess) CHECK(hipGraphChildGraphNodeGetGraph(node, &innermost));
  }
  EXPECT_STATUS(hipErrorInvalidValue, error);
#endif
}

static void kernels_keep_their_devices(hipStream_t stream) {
  int count;
  CHECK(hipGetDeviceCount(&count));
  long *digits = new_pinned<long>(1);
  const hipGraph_t graph = new_graph();
  std::vector<hipGraphNode_t> last;
  for (int digit = 1; digit <= 4; digit++) {
    CHECK(hipSetDevice(digit % count));
    last = {add_append(graph, last, digits, digit)};
  }
  CHECK(hipSetDevice(0));
  run(instantiate(graph), stream, 2);
  EXPECT(*digits == 12341234);
}

int main(int count, char **arguments) {
  const hipStream_t stream = new_stream();
  every_kind_of_node(stream);
  for (int nodes : {1, 30, count > 1 ? std::atoi(arguments[1]) : 5000}) any_shape_keeps_its_order(stream, nodes);
  captures_fork_and_join(stream);
  updates_affect_later_launches(stream);
  allocations_are_nodes(stream);
  capture_refuses(stream);
  mistakes_get_errors(stream);
  kernels_keep_their_devices(stream);
  return pass();
}
