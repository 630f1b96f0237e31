// Graphs and stream capture, with the signatures of CUDA 13 and those before it.
#pragma once

#include <dlfcn.h>

#include "launch.h"
#include "memory.h"
#include "streams.h"

namespace hipstate_cuda {

// HIP 5.2 lacks many of these calls, and numbers the kinds of node its own way. hipstate's libraries
// share their streams, so all of them go through the one that numbers as CUDA does.
template <class... Arguments> cudaError_t call_newer(const char *name, Arguments... arguments) {
  static void *const library = dlopen("libamdhip64.so.6", RTLD_LAZY);
  const auto function = (hipError_t(*)(Arguments...))(library ? dlsym(library, name) : nullptr);
  return noted(function ? function(arguments...) : hipErrorNotSupported);
}

} // namespace hipstate_cuda

#define HIPSTATE_NEWER(name, ...) hipstate_cuda::call_newer("hip" #name, __VA_ARGS__)
#define HIPSTATE_GRAPH(name, parameters, ...)                                                      \
  inline cudaError_t cuda##name parameters { return HIPSTATE_NEWER(name, __VA_ARGS__); }

typedef struct CUgraph_st *cudaGraph_t;
typedef struct CUgraphExec_st *cudaGraphExec_t;
typedef struct CUgraphNode_st *cudaGraphNode_t;
typedef struct CUuserObject_st *cudaUserObject_t;

enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed,
};
enum cudaStreamCaptureStatus {
  cudaStreamCaptureStatusNone,
  cudaStreamCaptureStatusActive,
  cudaStreamCaptureStatusInvalidated,
};
enum cudaGraphNodeType {
  cudaGraphNodeTypeKernel,
  cudaGraphNodeTypeMemcpy,
  cudaGraphNodeTypeMemset,
  cudaGraphNodeTypeHost,
  cudaGraphNodeTypeGraph,
  cudaGraphNodeTypeEmpty,
  cudaGraphNodeTypeWaitEvent,
  cudaGraphNodeTypeEventRecord,
  cudaGraphNodeTypeMemAlloc = 10,
  cudaGraphNodeTypeMemFree,
};
enum cudaGraphExecUpdateResult {
  cudaGraphExecUpdateSuccess,
  cudaGraphExecUpdateError,
  cudaGraphExecUpdateErrorTopologyChanged,
  cudaGraphExecUpdateErrorNodeTypeChanged,
  cudaGraphExecUpdateErrorFunctionChanged,
  cudaGraphExecUpdateErrorParametersChanged,
  cudaGraphExecUpdateErrorNotSupported,
};
enum cudaGraphMemAttributeType {
  cudaGraphMemAttrUsedMemCurrent,
  cudaGraphMemAttrUsedMemHigh,
  cudaGraphMemAttrReservedMemCurrent,
  cudaGraphMemAttrReservedMemHigh,
};
enum cudaMemAllocationType { cudaMemAllocationTypePinned = 1 };
enum {
  cudaStreamAddCaptureDependencies = 0,
  cudaStreamSetCaptureDependencies = 1,
  cudaGraphInstantiateFlagAutoFreeOnLaunch = 1,
  cudaGraphInstantiateFlagUseNodePriority = 8,
  cudaGraphDebugDotFlagsVerbose = 1,
  cudaUserObjectNoDestructorSync = 1,
  cudaGraphUserObjectMove = 1,
};

// Only the default, a null pointer, is had.
struct cudaGraphEdgeData;

struct cudaKernelNodeParams {
  void *func;
  dim3 gridDim, blockDim;
  unsigned sharedMemBytes;
  void **kernelParams, **extra;
};

struct cudaMemsetParams {
  void *dst;
  size_t pitch;
  unsigned value, elementSize;
  size_t width, height;
};

struct cudaHostNodeParams {
  cudaHostFn_t fn;
  void *userData;
};

struct cudaMemAllocNodeParams {
  struct {
    cudaMemAllocationType allocType;
    int handleTypes;
    cudaMemLocation location;
    unsigned char reserved[72];
  } poolProps;
  const void *accessDescs;
  size_t accessDescCount, bytesize;
  void *dptr;
};

struct cudaGraphExecUpdateResultInfo {
  cudaGraphExecUpdateResult result;
  cudaGraphNode_t errorNode, errorFromNode;
};

// Capture
HIPSTATE_GRAPH(StreamBeginCapture, (cudaStream_t stream, cudaStreamCaptureMode mode), stream, mode)
HIPSTATE_GRAPH(StreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph), stream, graph)
HIPSTATE_GRAPH(StreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus *status), stream, status)
HIPSTATE_GRAPH(ThreadExchangeStreamCaptureMode, (cudaStreamCaptureMode *mode), mode)
HIPSTATE_GRAPH(StreamBeginCaptureToGraph,
               (cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t *after,
                const cudaGraphEdgeData *data, size_t count, cudaStreamCaptureMode mode),
               stream, graph, after, data, count, mode)
HIPSTATE_GRAPH(StreamUpdateCaptureDependencies,
               (cudaStream_t stream, cudaGraphNode_t *nodes, size_t count, unsigned flags = 0),
               stream, nodes, count, flags)
HIPSTATE_GRAPH(StreamUpdateCaptureDependencies,
               (cudaStream_t stream, cudaGraphNode_t *nodes, std::nullptr_t, size_t count, unsigned flags),
               stream, nodes, count, flags)
HIPSTATE_GRAPH(StreamGetCaptureInfo_v2,
               (cudaStream_t stream, cudaStreamCaptureStatus *status, unsigned long long *id = nullptr,
                cudaGraph_t *graph = nullptr, const cudaGraphNode_t **nodes = nullptr, size_t *count = nullptr),
               stream, status, id, graph, nodes, count)

inline cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus *status,
                                            unsigned long long *id = nullptr, cudaGraph_t *graph = nullptr,
                                            const cudaGraphNode_t **nodes = nullptr, size_t *count = nullptr) {
  return cudaStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count);
}

inline cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus *status,
                                            unsigned long long *id, cudaGraph_t *graph, const cudaGraphNode_t **nodes,
                                            const cudaGraphEdgeData **data, size_t *count) {
  if (data)
    *data = nullptr;
  return cudaStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count);
}

HIPSTATE_GRAPH(StreamSynchronize, (cudaStream_t stream), stream)
HIPSTATE_GRAPH(StreamQuery, (cudaStream_t stream), stream)
HIPSTATE_GRAPH(LaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data), stream, function, data)
HIPSTATE_GRAPH(EventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream = nullptr, unsigned flags = 0),
               event, stream, flags)
HIPSTATE_GRAPH(StreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags = 0), stream, event, flags)

// Graphs and their edges
HIPSTATE_GRAPH(GraphCreate, (cudaGraph_t *graph, unsigned flags), graph, flags)
HIPSTATE_GRAPH(GraphDestroy, (cudaGraph_t graph), graph)
HIPSTATE_GRAPH(GraphClone, (cudaGraph_t *copy, cudaGraph_t graph), copy, graph)
HIPSTATE_GRAPH(GraphNodeFindInClone, (cudaGraphNode_t *twin, cudaGraphNode_t node, cudaGraph_t copy), twin, node, copy)
HIPSTATE_GRAPH(GraphDestroyNode, (cudaGraphNode_t node), node)
HIPSTATE_GRAPH(GraphNodeGetType, (cudaGraphNode_t node, cudaGraphNodeType *type), node, type)
HIPSTATE_GRAPH(GraphDebugDotPrint, (cudaGraph_t graph, const char *path, unsigned flags), graph, path, flags)
HIPSTATE_GRAPH(GraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count), graph, nodes, count)
HIPSTATE_GRAPH(GraphGetRootNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count), graph, nodes, count)

// CUDA 13 has the data of the edges before the count.
#define HIPSTATE_EDGES(name, Count, parameters, ...)                                               \
  HIPSTATE_GRAPH(name, (HIPSTATE_LIST parameters, Count count), __VA_ARGS__, count)                \
  HIPSTATE_GRAPH(name, (HIPSTATE_LIST parameters, std::nullptr_t, Count count), __VA_ARGS__, count)
#define HIPSTATE_LIST(...) __VA_ARGS__
HIPSTATE_EDGES(GraphGetEdges, size_t *, (cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to), graph, from, to)
HIPSTATE_EDGES(GraphAddDependencies, size_t,
               (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to), graph, from, to)
HIPSTATE_EDGES(GraphRemoveDependencies, size_t,
               (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to), graph, from, to)
HIPSTATE_EDGES(GraphNodeGetDependencies, size_t *, (cudaGraphNode_t node, cudaGraphNode_t *nodes), node, nodes)
HIPSTATE_EDGES(GraphNodeGetDependentNodes, size_t *, (cudaGraphNode_t node, cudaGraphNode_t *nodes), node, nodes)

// Nodes
namespace hipstate_cuda {

// What a call gives HIP for each kind of parameters. It lasts until the end of that call.
inline const hipKernelNodeParams *for_hip(const cudaKernelNodeParams *given, hipKernelNodeParams &&room = {}) {
  if (given)
    room = {given->blockDim, given->extra, given->func, given->gridDim, given->kernelParams, given->sharedMemBytes};
  return given ? &room : nullptr;
}

inline const hipMemsetParams *for_hip(const cudaMemsetParams *given, hipMemsetParams &&room = {}) {
  if (given)
    room = {given->dst, given->elementSize, given->height, given->pitch, given->value, given->width};
  return given ? &room : nullptr;
}

} // namespace hipstate_cuda

#define HIPSTATE_ADD(name, parameters, ...)                                                        \
  HIPSTATE_GRAPH(GraphAdd##name,                                                                   \
                 (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count, \
                  HIPSTATE_LIST parameters),                                                       \
                 node, graph, after, count, __VA_ARGS__)
// The calls that add a node, set it, and set it in an instantiated graph.
#define HIPSTATE_NODE(added, set, parameters, ...)                                                 \
  HIPSTATE_ADD(added, parameters, __VA_ARGS__)                                                     \
  HIPSTATE_GRAPH(Graph##set, (cudaGraphNode_t node, HIPSTATE_LIST parameters), node, __VA_ARGS__)  \
  HIPSTATE_GRAPH(GraphExec##set, (cudaGraphExec_t exec, cudaGraphNode_t node, HIPSTATE_LIST parameters), \
                 exec, node, __VA_ARGS__)
HIPSTATE_NODE(KernelNode, KernelNodeSetParams, (const cudaKernelNodeParams *given), hipstate_cuda::for_hip(given))
HIPSTATE_NODE(MemsetNode, MemsetNodeSetParams, (const cudaMemsetParams *given), hipstate_cuda::for_hip(given))
HIPSTATE_NODE(MemcpyNode, MemcpyNodeSetParams, (const cudaMemcpy3DParms *given), given)
HIPSTATE_NODE(HostNode, HostNodeSetParams, (const cudaHostNodeParams *given), given)
HIPSTATE_NODE(MemcpyNode1D, MemcpyNodeSetParams1D,
              (void *to, const void *from, size_t bytes, cudaMemcpyKind kind), to, from, bytes, kind)
HIPSTATE_NODE(EventRecordNode, EventRecordNodeSetEvent, (cudaEvent_t event), event)
HIPSTATE_NODE(EventWaitNode, EventWaitNodeSetEvent, (cudaEvent_t event), event)
HIPSTATE_ADD(ChildGraphNode, (cudaGraph_t child), child)
HIPSTATE_ADD(MemAllocNode, (cudaMemAllocNodeParams *given), given)
HIPSTATE_ADD(MemFreeNode, (void *address), address)
HIPSTATE_GRAPH(GraphAddEmptyNode, (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count),
               node, graph, after, count)
template <class T>
HIPSTATE_ADD(MemcpyNodeToSymbol, (T &&symbol, const void *from, size_t bytes, size_t offset, cudaMemcpyKind kind),
             hipstate_cuda::symbol<T>(std::forward<T>(symbol)), from, bytes, offset, kind)
template <class T>
HIPSTATE_ADD(MemcpyNodeFromSymbol, (void *to, T &&symbol, size_t bytes, size_t offset, cudaMemcpyKind kind), to,
             hipstate_cuda::symbol<T>(std::forward<T>(symbol)), bytes, offset, kind)
HIPSTATE_GRAPH(GraphMemcpyNodeGetParams, (cudaGraphNode_t node, cudaMemcpy3DParms *copy), node, copy)
HIPSTATE_GRAPH(GraphHostNodeGetParams, (cudaGraphNode_t node, cudaHostNodeParams *host), node, host)
HIPSTATE_GRAPH(GraphMemAllocNodeGetParams, (cudaGraphNode_t node, cudaMemAllocNodeParams *wanted), node, wanted)
HIPSTATE_GRAPH(GraphMemFreeNodeGetParams, (cudaGraphNode_t node, void *address), node, address)
HIPSTATE_GRAPH(GraphEventRecordNodeGetEvent, (cudaGraphNode_t node, cudaEvent_t *event), node, event)
HIPSTATE_GRAPH(GraphEventWaitNodeGetEvent, (cudaGraphNode_t node, cudaEvent_t *event), node, event)
HIPSTATE_GRAPH(GraphChildGraphNodeGetGraph, (cudaGraphNode_t node, cudaGraph_t *child), node, child)

inline cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams *launch) {
  hipKernelNodeParams it;
  const cudaError_t error = HIPSTATE_NEWER(GraphKernelNodeGetParams, node, launch ? &it : nullptr);
  if (error) return error;
  const auto grid = it.hip_gridDim, block = it.hip_blockDim;
  *launch = {it.func, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, it.sharedMemBytes, it.kernelParams, it.extra};
  return error;
}

inline cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams *fill) {
  hipMemsetParams it;
  const cudaError_t error = HIPSTATE_NEWER(GraphMemsetNodeGetParams, node, fill ? &it : nullptr);
  if (!error)
    *fill = {it.dst, it.pitch, it.value, it.elementSize, it.width, it.height};
  return error;
}

// Instantiated graphs
HIPSTATE_GRAPH(GraphInstantiate,
               (cudaGraphExec_t *exec, cudaGraph_t graph, cudaGraphNode_t *culprit, char *log, size_t log_size),
               exec, graph, culprit, log, log_size)
HIPSTATE_GRAPH(GraphInstantiateWithFlags, (cudaGraphExec_t *exec, cudaGraph_t graph, unsigned long long flags = 0),
               exec, graph, flags)
HIPSTATE_GRAPH(GraphExecDestroy, (cudaGraphExec_t exec), exec)
HIPSTATE_GRAPH(GraphUpload, (cudaGraphExec_t exec, cudaStream_t stream), exec, stream)
HIPSTATE_GRAPH(GraphExecUpdate,
               (cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphNode_t *culprit, cudaGraphExecUpdateResult *result),
               exec, graph, culprit, result)
HIPSTATE_GRAPH(GraphExecChildGraphNodeSetParams, (cudaGraphExec_t exec, cudaGraphNode_t node, cudaGraph_t child),
               exec, node, child)
HIPSTATE_GRAPH(GraphNodeSetEnabled, (cudaGraphExec_t exec, cudaGraphNode_t node, unsigned is_on), exec, node, is_on)
HIPSTATE_GRAPH(GraphNodeGetEnabled, (cudaGraphExec_t exec, cudaGraphNode_t node, unsigned *is_on), exec, node, is_on)
HIPSTATE_GRAPH(DeviceGraphMemTrim, (int device), device)
HIPSTATE_GRAPH(DeviceGetGraphMemAttribute, (int device, cudaGraphMemAttributeType which, void *value), device, which, value)
HIPSTATE_GRAPH(DeviceSetGraphMemAttribute, (int device, cudaGraphMemAttributeType which, void *value), device, which, value)

inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t *exec, cudaGraph_t graph, unsigned long long flags = 0) {
  return cudaGraphInstantiateWithFlags(exec, graph, flags);
}

inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *outcome) {
  *outcome = {};
  return cudaGraphExecUpdate(exec, graph, &outcome->errorNode, &outcome->result);
}

inline cudaError_t cudaGraphLaunch(cudaGraphExec_t exec, cudaStream_t stream) {
  hipstate_cuda::note_launch();
  const cudaError_t error = HIPSTATE_NEWER(GraphLaunch, exec, stream);
  hipstate_cuda::watch_exit();
  return error;
}

// User objects
HIPSTATE_GRAPH(UserObjectCreate,
               (cudaUserObject_t *object, void *data, cudaHostFn_t destroy, unsigned count, unsigned flags),
               object, data, destroy, count, flags)
HIPSTATE_GRAPH(UserObjectRetain, (cudaUserObject_t object, unsigned count = 1), object, count)
HIPSTATE_GRAPH(UserObjectRelease, (cudaUserObject_t object, unsigned count = 1), object, count)
HIPSTATE_GRAPH(GraphRetainUserObject, (cudaGraph_t graph, cudaUserObject_t object, unsigned count = 1, unsigned flags = 0),
               graph, object, count, flags)
HIPSTATE_GRAPH(GraphReleaseUserObject, (cudaGraph_t graph, cudaUserObject_t object, unsigned count = 1), graph, object, count)

#undef HIPSTATE_ADD
#undef HIPSTATE_EDGES
#undef HIPSTATE_GRAPH
#undef HIPSTATE_LIST
#undef HIPSTATE_NEWER
#undef HIPSTATE_NODE
