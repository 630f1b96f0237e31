// The calls that HIP gained after 5.2, through HIP 7's headers. Usage: newer MODULE DOT_FILE
#include "status.h"

#include <fstream>
#include <sstream>

// These are newer than the headers.
struct Resource {
  unsigned type, hidden[23], count, least, alignment, flags, rest[8];
};
extern "C" {
hipError_t hipKernelGetName(const char **, hipKernel_t);
hipError_t hipKernelGetParamInfo(hipKernel_t, size_t, size_t *, size_t *);
hipError_t hipLibraryGetGlobal(void **, size_t *, hipLibrary_t, const char *);
hipError_t hipLibraryGetManaged(void **, size_t *, hipLibrary_t, const char *);
hipError_t hipOccupancyAvailableDynamicSMemPerBlock(size_t *, const void *, int, int);
hipError_t hipDeviceGetDevResource(int, Resource *, unsigned);
hipError_t hipStreamGetDevResource(hipStream_t, Resource *, unsigned);
hipError_t hipDevSmResourceSplitByCount(Resource *, unsigned *, const Resource *, Resource *, unsigned, unsigned);
hipError_t hipDevResourceGenerateDesc(void **, Resource *, unsigned);
hipError_t hipGreenCtxCreate(void **, void *, int, unsigned);
hipError_t hipExecutionCtxStreamCreate(hipStream_t *, void *, unsigned, int);
hipError_t hipExecutionCtxRecordEvent(void *, hipEvent_t);
hipError_t hipExecutionCtxDestroy(void *);
}

__global__ void append(long *digits, int digit) { *digits = *digits * 10 + digit; }

static hipGraphExec_t instantiate(hipGraph_t graph, unsigned long long flags = 0) {
  hipGraphExec_t exec;
  CHECK(hipGraphInstantiateWithFlags(&exec, graph, flags));
  return exec;
}

static void run(hipGraphExec_t exec, hipStream_t stream) {
  CHECK(hipGraphLaunch(exec, stream));
  CHECK(hipStreamSynchronize(stream));
}

static void nodes_of_any_kind(hipStream_t stream, const char *dot_file) {
  long *digits = new_pinned<long>(2);
  hipGraph_t graph;
  hipGraphNode_t allocation, fill, copy, kernel, last;
  CHECK(hipGraphCreate(&graph, 0));
  hipGraphNodeParams allocating{hipGraphNodeTypeMemAlloc}, filling{hipGraphNodeTypeMemset};
  allocating.alloc.poolProps.allocType = hipMemAllocationTypePinned, allocating.alloc.bytesize = 4096;
  allocating.alloc.poolProps.location.type = hipMemLocationTypeDevice;
  CHECK(hipGraphAddNode(&allocation, graph, nullptr, 0, &allocating));
  filling.memset = {allocating.alloc.dptr, 2, 1, 0, 7, 1};
  CHECK(hipGraphAddNode(&fill, graph, &allocation, 1, &filling));
  HIP_MEMCPY3D rows{};
  rows.srcMemoryType = hipMemoryTypeDevice, rows.srcDevice = allocating.alloc.dptr;
  rows.dstMemoryType = hipMemoryTypeHost, rows.dstHost = digits;
  rows.WidthInBytes = 2, rows.Height = rows.Depth = 1;
  CHECK(hipDrvGraphAddMemcpyNode(&copy, graph, &fill, 1, &rows, nullptr));

  // A capture goes on where the nodes above end.
  CHECK(hipStreamBeginCaptureToGraph(stream, graph, &copy, nullptr, 1, hipStreamCaptureModeGlobal));
  append<<<1, 1, 0, stream>>>(digits, 1);
  hipStreamCaptureStatus status;
  const hipGraphNode_t *ends;
  size_t count;
  CHECK(hipStreamGetCaptureInfo_v2(stream, &status, nullptr, nullptr, &ends, &count));
  kernel = ends[0];
  CHECK(hipLaunchHostFunc(stream, [](void *digits) { ((long *)digits)[1]++; }, digits));
  const hipEvent_t done = new_event();
  CHECK(hipEventRecordWithFlags(done, stream, hipEventRecordExternal));
  CHECK(hipStreamEndCapture(stream, &graph));

  hipKernelNodeAttrValue priority{};
  priority.priority = -1;
  CHECK(hipGraphKernelNodeSetAttribute(kernel, hipKernelNodeAttributePriority, &priority));
  priority.priority = 0;
  CHECK(hipGraphKernelNodeGetAttribute(kernel, hipKernelNodeAttributePriority, &priority));
  EXPECT(priority.priority == -1);
  EXPECT_STATUS(hipErrorNotSupported, hipGraphDestroyNode(allocation));

  const hipGraphExec_t exec = instantiate(graph, hipGraphInstantiateFlagAutoFreeOnLaunch);
  CHECK(hipGraphLaunch(exec, stream));
  CHECK(hipEventSynchronize(done));
  EXPECT(digits[0] == 71 && digits[1] == 1);
  uint64_t used;
  CHECK(hipDeviceGetGraphMemAttribute(0, hipGraphMemAttrUsedMemCurrent, &used));
  EXPECT(used == 4096);
  filling.memset.value = 8;
  CHECK(hipGraphExecNodeSetParams(exec, fill, &filling));
  CHECK(hipGraphNodeSetEnabled(exec, kernel, 0));
  run(exec, stream);
  EXPECT(digits[0] == 8 && digits[1] == 2);

  CHECK(hipGraphAddMemFreeNode(&last, graph, &kernel, 1, allocating.alloc.dptr));
  EXPECT_STATUS(hipErrorInvalidValue, hipGraphAddMemFreeNode(&last, graph, &kernel, 1, allocating.alloc.dptr));
  CHECK(hipGraphDebugDotPrint(graph, dot_file, 0));
  std::stringstream dot;
  dot << std::ifstream(dot_file).rdbuf();
  for (const char *word : {"digraph", "MEM_ALLOC", "MEMSET", "KERNEL append(long*, int)", "HOST", "MEM_FREE", " -> "})
    EXPECT(dot.str().find(word) != std::string::npos);
}

static void user_objects_outlive_launches(hipStream_t stream) {
  static int destroyed;
  unsigned *gate = new_pinned<unsigned>(1);
  hipStreamBatchMemOpParams steps[2] = {};
  steps[0].waitValue = {hipStreamMemOpWaitValue32, gate, {1}, hipStreamWaitValueEq};
  steps[1].writeValue = {hipStreamMemOpWriteValue32, gate, {2}};
  hipGraph_t graph;
  hipUserObject_t object;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipStreamBatchMemOp(stream, 2, steps, 0));
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipUserObjectCreate(&object, &destroyed, [](void *count) { ++*(int *)count; }, 2, hipUserObjectNoDestructorSync));
  CHECK(hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove));
  CHECK(hipUserObjectRelease(object, 1));
  const hipGraphExec_t exec = instantiate(graph);
  CHECK(hipGraphDestroy(graph));
  CHECK(hipGraphLaunch(exec, stream));
  CHECK(hipGraphExecDestroy(exec));
  EXPECT(destroyed == 0);
  *(volatile unsigned *)gate = 1;
  CHECK(hipStreamSynchronize(stream));
  EXPECT(destroyed == 1 && *gate == 2);
}

// Since 6.0, a call that waits ends a capture.
static void waiting_invalidates(hipStream_t stream) {
  hipGraph_t graph;
  int value;
  const std::pair<hipError_t, hipError_t (*)(hipStream_t, int *)> mistakes[] = {
      {hipErrorStreamCaptureUnsupported, [](hipStream_t stream, int *) { return hipStreamSynchronize(stream); }},
      {hipErrorStreamCaptureUnsupported, [](hipStream_t, int *) { return hipDeviceSynchronize(); }},
      {hipErrorStreamCaptureUnsupported, [](hipStream_t, int *) { return hipFree(nullptr); }},
      {hipErrorStreamCaptureImplicit, [](hipStream_t, int *at) { return hipMemcpy(at, at, 4, hipMemcpyDefault); }},
  };
  for (auto [code, mistake] : mistakes) {
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    EXPECT_STATUS(code, mistake(stream, &value));
    EXPECT_STATUS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
  }
}

static void libraries_serve_every_device(const char *path) {
  hipLibrary_t library;
  hipKernel_t count, place;
  unsigned kernels;
  const char *name;
  size_t offset, size;
  int *counters, *own[2];
  CHECK(hipLibraryLoadFromFile(&library, path, nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(hipLibraryGetKernelCount(&kernels, library));
  EXPECT_STATUS(hipErrorNotFound, hipLibraryGetKernel(&count, library, "absent"));
  CHECK(hipLibraryGetKernel(&count, library, "count"));
  CHECK(hipLibraryGetKernel(&place, library, "place"));
  CHECK(hipKernelGetName(&name, place));
  CHECK(hipKernelGetParamInfo(place, 1, &offset, &size));
  EXPECT(kernels == 2 && name == std::string("place") && offset == 8 && size == 8);
  for (int device : {1, 0}) {
    CHECK(hipSetDevice(device));
    CHECK(hipModuleLaunchKernel((hipFunction_t)count, 1, 1, 1, 3, 1, 1, 0, nullptr, nullptr, nullptr));
    CHECK(hipDeviceSynchronize());
    CHECK(hipLibraryGetGlobal((void **)&own[device], nullptr, library, "offset"));
  }
  CHECK(hipLibraryGetManaged((void **)&counters, &size, library, "counters"));
  EXPECT(size == 12 && counters[0] == 44 && counters[2] == 46 && own[0] != own[1]);
  CHECK(hipLibraryUnload(library));
  EXPECT_STATUS(hipErrorInvalidHandle, hipModuleLaunchKernel((hipFunction_t)count, 1, 1, 1, 3, 1, 1, 0, nullptr, nullptr, nullptr));
}

static void batches_and_rows(hipStream_t stream) {
  DeviceArray<uint16_t> rows(std::vector<uint16_t>(12)), copies(std::vector<uint16_t>(12));
  CHECK(hipMemsetD2D16Async(rows.get(), 8, 0x1234, 3, 2, stream));
  uint16_t seven = 7;
  void *to[] = {copies.get(), copies.get() + 8}, *from[] = {rows.get(), &seven};
  size_t sizes[] = {16, 2}, first = 0, failed;
  hipMemcpyAttributes attributes{hipMemcpySrcAccessOrderDuringApiCall};
  CHECK(hipMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, &failed, stream));
  hipMemcpy3DBatchOp column{};
  column.src.type = column.dst.type = hipMemcpyOperandTypePointer, column.srcAccessOrder = hipMemcpySrcAccessOrderStream;
  column.src.op.ptr = {rows.get(), 8}, column.dst.op.ptr = {copies.get() + 10}, column.extent = {2, 2, 1};
  CHECK(hipMemcpy3DBatchAsync(1, &column, &failed, 0, stream));
  CHECK(hipStreamSynchronize(stream));
  constexpr uint16_t k = 0x1234;
  expect_equal("the copies", copies.download(), {k, k, k, 0, k, k, k, 0, 7, 0, k, k});
  sizes[1] = 64;
  EXPECT_STATUS(hipErrorInvalidValue, hipMemcpyBatchAsync(to, from, sizes, 2, nullptr, nullptr, 0, &failed, stream));
  EXPECT(failed == 1);
}

static void launches_with_attributes(hipStream_t stream) {
  long *digits = new_pinned<long>(1);
  int digit = 5, resident;
  void *arguments[] = {&digits, &digit}, *found;
  hipLaunchAttribute cooperative{hipLaunchAttributeCooperative};
  cooperative.val.cooperative = 1;
  hipLaunchConfig_t launch{dim3(1 << 20), dim3(1), 0, stream, &cooperative, 1};
  EXPECT_STATUS(hipErrorCooperativeLaunchTooLarge, hipLaunchKernelExC(&launch, (void *)append, arguments));
  launch.gridDim = dim3(1);
  CHECK(hipGetDriverEntryPoint("hipLaunchKernelExC", &found, 0, nullptr));
  CHECK(((decltype(&hipLaunchKernelExC))found)(&launch, (void *)append, arguments));
  CHECK(hipStreamSynchronize(stream));
  EXPECT(*digits == 5);

  size_t spare;
  CHECK(hipOccupancyAvailableDynamicSMemPerBlock(&spare, (void *)append, 4, 64));
  for (int more : {0, 4}) {
    CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, (const void *)append, 64, spare + more));
    EXPECT((resident >= 4) == (more == 0));
  }
}

static void contexts_have_some_compute_units() {
  long *digits = new_pinned<long>(1);
  Resource whole, part, rest, of_stream;
  unsigned parts = 1;
  void *description, *context;
  hipStream_t stream;
  CHECK(hipDeviceGetDevResource(0, &whole, 1));
  CHECK(hipDevSmResourceSplitByCount(&part, &parts, &whole, &rest, 0, 1));
  EXPECT(part.count == whole.alignment && part.count + rest.count == whole.count);
  CHECK(hipDevResourceGenerateDesc(&description, &part, 1));
  CHECK(hipGreenCtxCreate(&context, description, 0, 0));
  CHECK(hipExecutionCtxStreamCreate(&stream, context, hipStreamNonBlocking, 0));
  CHECK(hipStreamGetDevResource(stream, &of_stream, 1));
  append<<<1, 1, 0, stream>>>(digits, 6);
  const hipEvent_t done = new_event();
  CHECK(hipExecutionCtxRecordEvent(context, done));
  CHECK(hipEventSynchronize(done));
  EXPECT(of_stream.count == part.count && *digits == 6);
  CHECK(hipStreamDestroy(stream));
  CHECK(hipExecutionCtxDestroy(context));
}

int main(int, char **arguments) {
  const hipStream_t stream = new_stream();
  nodes_of_any_kind(stream, arguments[2]);
  user_objects_outlive_launches(stream);
  waiting_invalidates(stream);
  libraries_serve_every_device(arguments[1]);
  batches_and_rows(stream);
  launches_with_attributes(stream);
  contexts_have_some_compute_units();
  return pass();
}
