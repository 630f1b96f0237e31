// The runtime calls of an introductory course, as its exercises write them.
#include <cassert>
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <iostream>
#include <vector>

#define cudaCheck(call)                                                                            \
  if (cudaError_t cudaStatus = (call))                                                             \
  return printf("line %d: %s\n", __LINE__, cudaGetErrorString(cudaStatus))

__constant__ float factor[2];
__device__ unsigned visits;

template <class T> __global__ void scale(T *values, size_t pitch) {
  extern __shared__ float row[];
  T *own = (T *)((char *)values + blockIdx.x * pitch);
  row[threadIdx.x] = __half2float(__float2half(own[threadIdx.x]));
  cooperative_groups::this_thread_block().sync();
  own[threadIdx.x] = row[blockDim.x - 1 - threadIdx.x] * factor[blockIdx.x];
  atomicAdd(&visits, 1);
}

__global__ void mark(int *flag) {
  const uint3 thread = threadIdx;
  auto amount = max(blockDim.x, 5u) + min(gridDim.x, 9) + thread.x;
  __nanosleep(10);
  atomicAdd_block(flag, ++amount);
}

int main() {
  constexpr int width = 100;
  cudaDeviceProp properties;
  int devices, lanes, blocks, threads;
  cudaCheck(cudaGetDeviceCount(&devices));
  cudaCheck(cudaSetDevice(0));
  cudaCheck(cudaGetDeviceProperties(&properties, 0));
  cudaCheck(cudaDeviceGetAttribute(&lanes, cudaDevAttrWarpSize, 0));
  assert(properties.warpSize == 32 && lanes == 32 && properties.multiProcessorCount > 0);
  cudaCheck(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, mark, 0, 0));
  cudaCheck(cudaFuncSetCacheConfig(mark, cudaFuncCachePreferL1));
  cudaCheck(cudaFuncSetAttribute(scale<float>, cudaFuncAttributeMaxDynamicSharedMemorySize, 4096));
  cudaFuncAttributes attributes;
  cudaCheck(cudaFuncGetAttributes(&attributes, mark));

  float *host, *device, elapsed;
  size_t pitch, bytes = width * sizeof(float);
  cudaCheck(cudaMallocHost(&host, 2 * bytes));
  cudaCheck(cudaMallocPitch(&device, &pitch, bytes, 2));
  for (int i = 0; i < 2 * width; ++i)
    host[i] = i;
  const float factors[] = {2, 3};
  cudaCheck(cudaMemcpyToSymbol(factor, factors, sizeof factors));

  cudaStream_t first, second;
  cudaEvent_t start, stop;
  cudaCheck(cudaStreamCreate(&first));
  cudaCheck(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  cudaCheck(cudaEventCreate(&start));
  cudaCheck(cudaEventCreate(&stop));
  cudaCheck(cudaProfilerStart());
  cudaCheck(cudaEventRecord(start));
  cudaCheck(cudaMemcpy2DAsync(device, pitch, host, bytes, bytes, 2, cudaMemcpyHostToDevice, first));
  scale<<<2, width, bytes, first>>>(device, pitch);
  cudaCheck(cudaGetLastError());
  cudaCheck(cudaEventRecord(stop, first));
  cudaCheck(cudaStreamWaitEvent(second, stop));
  cudaCheck(cudaMemcpy2DAsync(host, bytes, device, pitch, bytes, 2, cudaMemcpyDefault, second));
  cudaCheck(cudaStreamSynchronize(second));
  cudaCheck(cudaEventElapsedTime(&elapsed, start, stop));
  for (int i = 0; i < 2 * width; ++i)
    assert(host[i] == (i / width * width + width - 1 - i % width) * factors[i / width]);
  unsigned count;
  cudaCheck(cudaMemcpyFromSymbol(&count, visits, sizeof count));
  assert(count == 2 * width);

  int *flag, *mapped;
  cudaCheck(cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped));
  cudaCheck(cudaHostGetDevicePointer(&mapped, flag, 0));
  *flag = 1;
  void *arguments[] = {&mapped};
  dim3 gridDim(1), blockDim(1);
  cudaCheck(cudaLaunchKernel((void *)mark, gridDim, blockDim, arguments));
  cudaCheck(cudaDeviceSynchronize());
  assert(*flag == 8);
  mark<<<1, 4096>>>(mapped);
  assert(cudaGetLastError() != cudaSuccess);

  assert(max(0.25f, 0.5f) == 0.5f && min(0.25, 0.5f) == 0.25 && max(1L << 40, 1L) == 1L << 40);

  cudaCheck(cudaFreeHost(flag));
  cudaCheck(cudaFreeHost(host));
  cudaCheck(cudaFree(device));
  cudaCheck(cudaDeviceReset());
  std::cout << "PASS" << std::endl;
}
