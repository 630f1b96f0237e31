// Arrays, and the formats of their elements. HIP has no cubemaps, so one is an array of layers.
#pragma once

#include <map>
#include <mutex>

#include "errors.h"
#include "names.h"

namespace hipstate_cuda {

// A channel of a scalar or of a vector.
template <class T, class = void> struct ChannelOf { using type = T; };
template <class T> struct ChannelOf<T, std::void_t<decltype(T::x)>> { using type = decltype(T::x); };
template <class T> using Channel = typename ChannelOf<T>::type;
template <class T> constexpr int channels_of = sizeof(T) / sizeof(Channel<T>);

// What an array or a mipmap was asked for as. HIP 5 cannot be asked.
struct ArrayInfo {
  cudaChannelFormatDesc format;
  cudaExtent extent;
  unsigned flags;
  // A mipmap's, as far as the program has asked for them.
  cudaArray_t levels[32];
};

struct Arrays {
  std::mutex lock;
  std::map<const void *, ArrayInfo> all;
};

// It outlives the destructors of the program's globals.
inline Arrays &arrays() {
  static Arrays &it = *new Arrays;
  return it;
}

inline bool find_array(const void *handle, ArrayInfo &info) {
  const std::lock_guard<std::mutex> held(arrays().lock);
  const auto found = arrays().all.find(handle);
  return found != arrays().all.end() && (info = found->second, true);
}

template <class Handle, class Allocate>
cudaError_t allocate_array(Handle *handle, const cudaChannelFormatDesc *format, cudaExtent extent,
                           unsigned flags, Allocate allocate) {
  if (!handle || !format)
    return noted(cudaErrorInvalidValue);
  const int count = !!format->x + !!format->y + !!format->z + !!format->w;
  if (count == 0 || count == 3 || unsigned(format->f) > cudaChannelFormatKindFloat)
    return noted(cudaErrorInvalidChannelDescriptor);
  const bool has_faces = flags & cudaArrayLayered ? extent.depth % 6 == 0 : extent.depth == 6;
  if (flags & cudaArrayCubemap && !(has_faces && extent.width == extent.height))
    return refuse("a cubemap has six square faces");
  const unsigned as_layers = flags & cudaArrayCubemap ? flags ^ cudaArrayCubemap | cudaArrayLayered : flags;
  if (hipError_t error = allocate(as_layers))
    return noted(error);
  const std::lock_guard<std::mutex> held(arrays().lock);
  arrays().all[*handle] = {*format, extent, flags};
  return cudaSuccess;
}

inline cudaError_t forget_array(const void *handle, hipError_t freed) {
  const std::lock_guard<std::mutex> held(arrays().lock);
  if (auto found = arrays().all.find(handle); found != arrays().all.end() && !freed) {
    for (cudaArray_t level : found->second.levels)
      arrays().all.erase(level);
    arrays().all.erase(found);
  }
  return noted(freed);
}

} // namespace hipstate_cuda

inline cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

template <class T> cudaChannelFormatDesc cudaCreateChannelDesc() {
  using Channel = hipstate_cuda::Channel<T>;
  constexpr int count = hipstate_cuda::channels_of<T>, bits = 8 * sizeof(Channel);
  if (bits > 32 || count == 3)
    return {0, 0, 0, 0, cudaChannelFormatKindNone};
  const auto kind = !std::is_integral_v<Channel> ? cudaChannelFormatKindFloat
                    : std::is_signed_v<Channel>  ? cudaChannelFormatKindSigned
                                                 : cudaChannelFormatKindUnsigned;
  return {bits, bits * (count > 1), bits * (count > 2), bits * (count > 3), kind};
}

inline cudaChannelFormatDesc cudaCreateChannelDescHalf() { return {16, 0, 0, 0, cudaChannelFormatKindFloat}; }
inline cudaChannelFormatDesc cudaCreateChannelDescHalf1() { return cudaCreateChannelDescHalf(); }
inline cudaChannelFormatDesc cudaCreateChannelDescHalf2() { return {16, 16, 0, 0, cudaChannelFormatKindFloat}; }
inline cudaChannelFormatDesc cudaCreateChannelDescHalf4() { return {16, 16, 16, 16, cudaChannelFormatKindFloat}; }

inline cudaError_t cudaMalloc3DArray(cudaArray_t *array, const cudaChannelFormatDesc *format,
                                     cudaExtent extent, unsigned flags = 0) {
  return hipstate_cuda::allocate_array(array, format, extent, flags, [&](unsigned flags) {
    return hipMalloc3DArray(array, format, extent, flags);
  });
}

inline cudaError_t cudaMallocArray(cudaArray_t *array, const cudaChannelFormatDesc *format, size_t width,
                                   size_t height = 0, unsigned flags = 0) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}

// CUDA gives as many levels as there can be, if more are asked for.
inline cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t *mipmap, const cudaChannelFormatDesc *format,
                                            cudaExtent extent, unsigned levels, unsigned flags = 0) {
  return hipstate_cuda::allocate_array(mipmap, format, extent, flags, [&](unsigned flags) {
    const size_t sides = extent.width | extent.height | (flags & cudaArrayLayered ? 0 : extent.depth);
    const unsigned most = 64 - __builtin_clzll(sides | 1);
    return hipMallocMipmappedArray(mipmap, format, extent, levels < most ? levels : most, flags);
  });
}

inline cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t *array, cudaMipmappedArray_const_t mipmap, unsigned level) {
  using namespace hipstate_cuda;
  const std::lock_guard<std::mutex> held(arrays().lock);
  const auto found = arrays().all.find(mipmap);
  if (found == arrays().all.end())
    return noted(cudaErrorInvalidResourceHandle);
  if (!array || level >= 32)
    return noted(cudaErrorInvalidValue);
  ArrayInfo &whole = found->second;
  if (!whole.levels[level]) {
    if (hipError_t error = hipGetMipmappedArrayLevel(&whole.levels[level], mipmap, level))
      return noted(error);
    auto shrunk = [&](size_t size) { return size >> level ? size >> level : size != 0; };
    const auto [width, height, depth] = whole.extent;
    const bool has_layers = whole.flags & (cudaArrayLayered | cudaArrayCubemap);
    const cudaExtent extent = {shrunk(width), shrunk(height), has_layers ? depth : shrunk(depth)};
    arrays().all[whole.levels[level]] = {whole.format, extent, whole.flags};
  }
  *array = whole.levels[level];
  return cudaSuccess;
}

inline cudaError_t cudaFreeArray(cudaArray_t array) {
  return hipstate_cuda::forget_array(array, array ? hipFreeArray(array) : hipSuccess);
}

inline cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  return hipstate_cuda::forget_array(mipmap, mipmap ? hipFreeMipmappedArray(mipmap) : hipSuccess);
}

inline cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc *format, cudaExtent *extent, unsigned *flags,
                                    cudaArray_const_t array) {
  hipstate_cuda::ArrayInfo info;
  if (!hipstate_cuda::find_array(array, info))
    return hipstate_cuda::noted(cudaErrorInvalidResourceHandle);
  if (format)
    *format = info.format;
  if (extent)
    *extent = info.extent;
  if (flags)
    *flags = info.flags;
  return cudaSuccess;
}

HIPSTATE_FORWARD(GetChannelDesc)
HIPSTATE_FORWARD(Memcpy2DToArray)
HIPSTATE_FORWARD(Memcpy2DFromArray)

inline cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch,
                                            size_t width, size_t height, cudaMemcpyKind kind,
                                            cudaStream_t stream = nullptr) {
  return hipstate_cuda::noted(hipMemcpy2DToArrayAsync(to, x, y, from, pitch, width, height, kind, stream));
}

inline cudaError_t cudaMemcpy2DFromArrayAsync(void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
                                              size_t width, size_t height, cudaMemcpyKind kind,
                                              cudaStream_t stream = nullptr) {
  return hipstate_cuda::noted(hipMemcpy2DFromArrayAsync(to, pitch, from, x, y, width, height, kind, stream));
}

inline cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from,
                                            size_t from_x, size_t from_y, size_t width, size_t height,
                                            cudaMemcpyKind = cudaMemcpyDeviceToDevice) {
  hip_Memcpy2D copy = {from_x, from_y, hipMemoryTypeArray, nullptr, nullptr, (cudaArray_t)from, 0,
                       to_x,   to_y,   hipMemoryTypeArray, nullptr, nullptr, to,                0, width, height};
  return hipstate_cuda::noted(hipMemcpyParam2D(&copy));
}

inline cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t bytes,
                                     cudaMemcpyKind kind) {
  return hipstate_cuda::noted(hipMemcpyToArray(to, x, y, from, bytes, kind));
}

inline cudaError_t cudaMemcpyFromArray(void *to, cudaArray_const_t from, size_t x, size_t y, size_t bytes,
                                       cudaMemcpyKind kind) {
  return hipstate_cuda::noted(hipMemcpyFromArray(to, from, x, y, bytes, kind));
}
