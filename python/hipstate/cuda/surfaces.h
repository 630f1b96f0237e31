// Surface objects. CUDA moves an array's bytes as they are, and AMD's hardware converts each element,
// so these undo that.
#pragma once

#include "textures.h"

using cudaSurfaceObject_t = unsigned long long;

enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

namespace hipstate_cuda {

// In pinned memory, which kernels read.
struct SurfaceRecord {
  hipSurfaceObject_t object;
  // A row's bytes, the rows, and the slices or layers.
  int size[3];
  int element_bytes, channel_bits;
  cudaChannelFormatKind kind;
  cudaResourceDesc resource;
};

enum class Geometry { line, plane, volume, lines, planes };

template <Geometry Is> struct Surface {
  using FourInts = int __attribute__((ext_vector_type(4)));
  using Bits = unsigned __int128;

  const SurfaceRecord __attribute__((address_space(4))) *record;
  int at[3];

  HIPSTATE_DEVICE Bits load(int x) const {
    const Descriptor image = (Descriptor)record->object;
    const FourInts all = {x, at[1], at[2], 0};
    const Texel texel = Is == Geometry::line    ? __ockl_image_load_1D(image, x)
                        : Is == Geometry::plane ? __ockl_image_load_2D(image, all.xy)
                        : Is == Geometry::lines ? __ockl_image_load_1Da(image, all.xz)
                        : Is == Geometry::planes ? __ockl_image_load_2Da(image, all)
                                                 : __ockl_image_load_3D(image, all);
    const int width = record->channel_bits;
    Bits bits = 0;
    for (int i = 0; i < 4; i++) {
      const float channel = texel[i];
      const unsigned word = is_half() ? __builtin_bit_cast(unsigned short, _Float16(channel))
                                      : __builtin_bit_cast(unsigned, channel);
      bits |= Bits(word & ~0u >> (32 - width)) << i * width;
    }
    return bits;
  }

  HIPSTATE_DEVICE void store(int x, Bits bits) const {
    const int width = record->channel_bits, spare = 32 - width;
    Texel texel;
    for (int i = 0; i < 4; i++) {
      const unsigned top = unsigned(bits >> i * width) << spare;
      const unsigned word = record->kind == cudaChannelFormatKindSigned ? int(top) >> spare : top >> spare;
      texel[i] = is_half() ? float(__builtin_bit_cast(_Float16, (unsigned short)word)) : __builtin_bit_cast(float, word);
    }
    const Descriptor image = (Descriptor)record->object;
    const FourInts all = {x, at[1], at[2], 0};
    Is == Geometry::line     ? __ockl_image_store_1D(image, x, texel)
    : Is == Geometry::plane  ? __ockl_image_store_2D(image, all.xy, texel)
    : Is == Geometry::lines  ? __ockl_image_store_1Da(image, all.xz, texel)
    : Is == Geometry::planes ? __ockl_image_store_2Da(image, all, texel)
                             : __ockl_image_store_3D(image, all, texel);
  }

  HIPSTATE_DEVICE bool is_half() const {
    return record->kind == cudaChannelFormatKindFloat && record->channel_bits == 16;
  }

  // Whether so many bytes are to be moved, once the mode has had its say.
  HIPSTATE_DEVICE bool admits(int bytes, cudaSurfaceBoundaryMode mode) {
    bool is_inside = true;
    for (int axis = 0; axis < 3; axis++) {
      const int last = record->size[axis] - (axis ? 1 : bytes);
      is_inside &= at[axis] >= 0 && at[axis] <= last;
      at[axis] = at[axis] < 0 ? 0 : at[axis] > last ? last : at[axis];
    }
    // A bad address is what CUDA calls it too.
    if (!is_inside && mode == cudaBoundaryModeTrap)
      *(volatile __attribute__((address_space(1))) char *)0xbad = 0;
    return is_inside || mode == cudaBoundaryModeClamp;
  }

  template <class T> HIPSTATE_DEVICE T read(cudaSurfaceBoundaryMode mode) {
    const int element = record->element_bytes, shift = __builtin_ctz(element);
    Bits bits = 0;
    if (admits(sizeof(T), mode))
      for (int done = 0; done < int(sizeof(T)); done += element)
        bits |= (load((at[0] + done) >> shift) & mask(element)) >> 8 * (at[0] & (element - 1)) << 8 * done;
    T value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
  }

  // Less than an element is merged into what is there.
  template <class T> HIPSTATE_DEVICE void write(T value, cudaSurfaceBoundaryMode mode) {
    const int element = record->element_bytes, shift = __builtin_ctz(element);
    Bits bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    if (!admits(sizeof(T), mode))
      return;
    if (const int place = 8 * (at[0] & (element - 1)); int(sizeof(T)) < element)
      bits = load(at[0] >> shift) & ~(mask(sizeof(T)) << place) | bits << place;
    for (int done = 0; done < int(sizeof(T)); done += element)
      store((at[0] + done) >> shift, bits >> 8 * done);
  }

  static HIPSTATE_DEVICE Bits mask(int bytes) { return ~Bits(0) >> (128 - 8 * bytes); }
};

} // namespace hipstate_cuda

inline cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *handle, const cudaResourceDesc *resource) {
  using namespace hipstate_cuda;
  ArrayInfo info;
  if (!handle || !resource || resource->resType != cudaResourceTypeArray)
    return noted(cudaErrorInvalidValue);
  if (!find_array(resource->res.array.array, info))
    return noted(cudaErrorInvalidResourceHandle);
  const auto [x, y, z, w, kind] = info.format;
  const auto [width, height, depth] = info.extent;
  const int element = (x + y + z + w) / 8;
  SurfaceRecord record = {
      nullptr, {int(width) * element, int(height + !height), int(depth + !depth)}, element, x, kind, *resource};
  const hipError_t error = hipCreateSurfaceObject(&record.object, resource);
  return noted(error ? error : publish(handle, record));
}

inline cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t handle) {
  auto *record = hipstate_cuda::record_of<hipstate_cuda::SurfaceRecord>(handle);
  if (!record)
    return hipstate_cuda::noted(handle ? cudaErrorInvalidValue : cudaSuccess);
  const hipError_t error = hipDestroySurfaceObject(record->object);
  return hipstate_cuda::noted(error ? error : hipHostFree(record));
}

inline cudaError_t cudaGetSurfaceObjectResourceDesc(cudaResourceDesc *to, cudaSurfaceObject_t handle) {
  const auto *record = hipstate_cuda::record_of<hipstate_cuda::SurfaceRecord>(handle);
  return to && record ? (*to = record->resource, cudaSuccess) : hipstate_cuda::noted(cudaErrorInvalidValue);
}

#define HIPSTATE_LIST(...) __VA_ARGS__
#define HIPSTATE_PARAMETERS(parameters)                                                            \
  cudaSurfaceObject_t handle, HIPSTATE_LIST parameters, cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap
#define HIPSTATE_AT(geometry, ...)                                                                 \
  using Surface = hipstate_cuda::Surface<hipstate_cuda::Geometry::geometry>;                       \
  Surface it = {(decltype(Surface::record))handle, {__VA_ARGS__}}
#define HIPSTATE_SURFACE(name, parameters, ...)                                                    \
  template <class T> HIPSTATE_DEVICE T name##read(HIPSTATE_PARAMETERS(parameters)) {               \
    HIPSTATE_AT(__VA_ARGS__);                                                                      \
    return it.read<T>(mode);                                                                       \
  }                                                                                                \
  template <class T> HIPSTATE_DEVICE void name##read(T *to, HIPSTATE_PARAMETERS(parameters)) {     \
    HIPSTATE_AT(__VA_ARGS__);                                                                      \
    *to = it.read<T>(mode);                                                                        \
  }                                                                                                \
  template <class T> HIPSTATE_DEVICE void name##write(T value, HIPSTATE_PARAMETERS(parameters)) {  \
    HIPSTATE_AT(__VA_ARGS__);                                                                      \
    it.write(value, mode);                                                                         \
  }
HIPSTATE_SURFACE(surf1D, (int x), line, x, 0, 0)
HIPSTATE_SURFACE(surf2D, (int x, int y), plane, x, y, 0)
HIPSTATE_SURFACE(surf3D, (int x, int y, int z), volume, x, y, z)
HIPSTATE_SURFACE(surf1DLayered, (int x, int layer), lines, x, 0, layer)
HIPSTATE_SURFACE(surf2DLayered, (int x, int y, int layer), planes, x, y, layer)
HIPSTATE_SURFACE(surfCubemap, (int x, int y, int face), planes, x, y, face)
HIPSTATE_SURFACE(surfCubemapLayered, (int x, int y, int face), planes, x, y, face)
#undef HIPSTATE_SURFACE
#undef HIPSTATE_AT
#undef HIPSTATE_PARAMETERS
#undef HIPSTATE_LIST
