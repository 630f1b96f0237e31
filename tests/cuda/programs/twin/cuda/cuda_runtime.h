// What a test program needs besides CUDA's runtime, once each `hip` in it has become `cuda`.
#pragma once

#include <cuda.h>

#define HIP_SYMBOL(name) name
#define cudaHostMalloc cudaHostAlloc
#define cudaHostMallocPortable cudaHostAllocPortable
#define cudaHostMallocMapped cudaHostAllocMapped
#define cudaErrorInvalidContext cudaErrorDeviceUninitialized

// CUDA 13 gave edges data, and named places by a struct.
#if CUDA_VERSION >= 13000
#define cudaGraphAddDependencies(graph, from, to, count) cudaGraphAddDependencies(graph, from, to, nullptr, count)
#define cudaGraphRemoveDependencies(graph, from, to, count) cudaGraphRemoveDependencies(graph, from, to, nullptr, count)
#define cudaGraphGetEdges(graph, from, to, count) cudaGraphGetEdges(graph, from, to, nullptr, count)
inline cudaMemLocation place(int device) { return {device < 0 ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device}; }
#define cudaMemAdvise(address, size, advice, device) cudaMemAdvise(address, size, advice, place(device))
#define cudaMemPrefetchAsync(address, size, device, stream) cudaMemPrefetchAsync(address, size, place(device), 0, stream)
#endif

// The rest is in the driver's API, whose errors have the runtime's numbers.
#define DRIVER(...) cudaError_t(__VA_ARGS__)
#define cudaStreamWaitValueGte CU_STREAM_WAIT_VALUE_GEQ
#define cudaStreamWaitValueEq CU_STREAM_WAIT_VALUE_EQ
#define cudaStreamWaitValueAnd CU_STREAM_WAIT_VALUE_AND
#define cudaStreamWaitValueNor CU_STREAM_WAIT_VALUE_NOR
#define cudaStreamWaitValue32(stream, at, value, flags, mask) DRIVER(cuStreamWaitValue32(stream, CUdeviceptr(at), value, flags))
#define cudaStreamWaitValue64(stream, at, value, flags, mask) DRIVER(cuStreamWaitValue64(stream, CUdeviceptr(at), value, flags))
#define cudaStreamWriteValue64(stream, at, value, flags) DRIVER(cuStreamWriteValue64(stream, CUdeviceptr(at), value, flags))

typedef CUmemGenericAllocationHandle cudaMemGenericAllocationHandle_t;

struct cudaMemAllocationProp {
  cudaMemAllocationType type;
  cudaMemAllocationHandleType requestedHandleType;
  cudaMemLocation location;
  void *rest[2];
};

#define cudaMemAllocationGranularityMinimum CU_MEM_ALLOC_GRANULARITY_MINIMUM
#define cudaMemGetAllocationGranularity(size, wanted, which) DRIVER(cuMemGetAllocationGranularity(size, (CUmemAllocationProp *)wanted, which))
#define cudaMemGetAllocationPropertiesFromHandle(had, handle) DRIVER(cuMemGetAllocationPropertiesFromHandle((CUmemAllocationProp *)had, handle))
#define cudaMemAddressReserve(at, size, alignment, hint, flags) DRIVER(cuMemAddressReserve((CUdeviceptr *)at, size, alignment, 0, flags))
#define cudaMemAddressFree(at, size) DRIVER(cuMemAddressFree(CUdeviceptr(at), size))
#define cudaMemCreate(handle, size, wanted, flags) DRIVER(cuMemCreate(handle, size, (CUmemAllocationProp *)wanted, flags))
#define cudaMemRelease(handle) DRIVER(cuMemRelease(handle))
#define cudaMemRetainAllocationHandle(handle, at) DRIVER(cuMemRetainAllocationHandle(handle, at))
#define cudaMemMap(at, ...) DRIVER(cuMemMap(CUdeviceptr(at), __VA_ARGS__))
#define cudaMemUnmap(at, size) DRIVER(cuMemUnmap(CUdeviceptr(at), size))
#define cudaMemSetAccess(at, size, access, count) DRIVER(cuMemSetAccess(CUdeviceptr(at), size, (CUmemAccessDesc *)access, count))
#define cudaMemGetAccess(flags, location, at) DRIVER(cuMemGetAccess(flags, (CUmemLocation *)location, CUdeviceptr(at)))
#define cudaMemExportToShareableHandle(file, handle, kind, flags) DRIVER(cuMemExportToShareableHandle(file, handle, CUmemAllocationHandleType(kind), flags))
#define cudaMemImportFromShareableHandle(handle, file, kind) DRIVER(cuMemImportFromShareableHandle(handle, file, CUmemAllocationHandleType(kind)))
