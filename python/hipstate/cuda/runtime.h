// CUDA's runtime in terms of HIP's, for cells that run without an NVIDIA GPU.
#pragma once
#pragma clang system_header

// HIP's own code goes on using the real size of a wave.
#define warpSize hip_warpSize
#include <hip/hip_runtime.h>
#undef warpSize

#include <limits.h>
#include <time.h>

#include "device.h"
#include "names.h"
#include "warp.h"

// Code tests these to tell device from host, and to leave out its stand-ins for older GPUs.
#define __CUDACC__ 1
#ifdef __HIP_DEVICE_COMPILE__
#define __CUDA_ARCH__ 700
#endif
#define CUDART_CB

struct cudaDeviceProp : hipDeviceProp_t {
  int warpSize = 32;
  int deviceOverlap = 1;
  int asyncEngineCount = 1;
  int unifiedAddressing = 1;
  int regsPerMultiprocessor = 0;
  int maxBlocksPerMultiProcessor = 0;
  size_t sharedMemPerBlockOptin = 0;
  size_t sharedMemPerMultiprocessor = 0;
};

inline hipError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  const hipError_t status = hipGetDeviceProperties(properties, device);
  if (status == hipSuccess) {
    properties->regsPerMultiprocessor = properties->regsPerBlock;
    properties->maxBlocksPerMultiProcessor =
        properties->maxThreadsPerMultiProcessor / properties->hip_warpSize;
    properties->sharedMemPerBlockOptin = properties->sharedMemPerBlock;
    properties->sharedMemPerMultiprocessor = properties->maxSharedMemoryPerMultiProcessor;
  }
  return status;
}

inline hipError_t cudaDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
  const hipError_t status = hipDeviceGetAttribute(value, attribute, device);
  if (status == hipSuccess && attribute == hipDeviceAttributeWarpSize)
    *value = warpSize;
  return status;
}

// CUDA's C++ interface takes typed pointers and default arguments in more places than HIP's.

template <class T>
hipError_t cudaMallocPitch(T **pointer, size_t *pitch, size_t width, size_t height) {
  return hipMallocPitch((void **)pointer, pitch, width, height);
}

template <class T> hipError_t cudaHostGetDevicePointer(T **device, void *host, unsigned flags) {
  return hipHostGetDevicePointer((void **)device, host, flags);
}

inline hipError_t cudaStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags = 0) {
  return hipStreamWaitEvent(stream, event, flags);
}

template <class F> hipError_t cudaFuncGetAttributes(hipFuncAttributes *attributes, F *kernel) {
  return hipFuncGetAttributes(attributes, (const void *)kernel);
}

template <class F> hipError_t cudaFuncSetAttribute(F *kernel, hipFuncAttribute name, int value) {
  return hipFuncSetAttribute((const void *)kernel, name, value);
}

template <class F> hipError_t cudaFuncSetCacheConfig(F *kernel, hipFuncCache_t preference) {
  return hipFuncSetCacheConfig((const void *)kernel, preference);
}

template <class F>
hipError_t cudaLaunchKernel(F *kernel, dim3 grid, dim3 block, void **arguments, size_t shared = 0,
                            hipStream_t stream = nullptr) {
  return hipLaunchKernel((const void *)kernel, grid, block, arguments, shared, stream);
}

// A profile covers the whole run.
inline hipError_t cudaProfilerStart() { return hipSuccess; }
inline hipError_t cudaProfilerStop() { return hipSuccess; }
