// Texture objects. HIP's own functions differ from CUDA's in gathers, cubemaps and the levels of
// layers, so these call the device library, and an object is a record around HIP's.
#pragma once

#include "arrays.h"
#include "vectors.h"

using cudaTextureObject_t = unsigned long long;

struct cudaTextureDesc {
  cudaTextureAddressMode addressMode[3];
  cudaTextureFilterMode filterMode;
  cudaTextureReadMode readMode;
  int sRGB;
  float borderColor[4];
  int normalizedCoords;
  unsigned maxAnisotropy;
  cudaTextureFilterMode mipmapFilterMode;
  float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
  int disableTrilinearOptimization, seamlessCubemap;
};

namespace hipstate_cuda {

using Texel = float __attribute__((ext_vector_type(4)));
using TwoFloats = float __attribute__((ext_vector_type(2)));
using Descriptor = unsigned __attribute__((address_space(4))) *;

// In pinned memory, which kernels read.
struct TextureRecord {
  hipTextureObject_t object;
  float size[2];
  cudaTextureDesc reading;
  cudaResourceDesc resource;
  cudaResourceViewDesc view;
};

// The record behind a handle, unless that is none.
template <class Record> Record *record_of(unsigned long long handle) {
  void *start;
  size_t size;
  const bool is_known = handle && !hipMemGetAddressRange(&start, &size, (void *)handle);
  (void)hipGetLastError();
  return is_known && start == (void *)handle && size == sizeof(Record) ? (Record *)handle : nullptr;
}

template <class Record> hipError_t publish(unsigned long long *handle, const Record &record) {
  const hipError_t error = hipHostMalloc((void **)handle, sizeof record, 0);
  if (!error)
    *(Record *)*handle = record;
  return error;
}

template <class T> HIPSTATE_DEVICE T from_texel(Texel texel) {
  static_assert(sizeof(Channel<T>) <= 4 && channels_of<T> != 3, "a texture has no such elements");
  Channel<T> channels[channels_of<T>];
  for (int i = 0; i < channels_of<T>; i++) {
    const float channel = texel[i];
    if constexpr (std::is_integral_v<Channel<T>>)
      channels[i] = __builtin_bit_cast(int, channel);
    else
      channels[i] = channel;
  }
  return __builtin_bit_cast(T, channels);
}

struct Unit {
  const TextureRecord __attribute__((address_space(4))) *record;
  Descriptor image, sampler;

  HIPSTATE_DEVICE Unit(cudaTextureObject_t handle)
      : record((decltype(record))handle), image((Descriptor)record->object),
        sampler(image + HIP_SAMPLER_OBJECT_OFFSET_DWORD) {}

  HIPSTATE_DEVICE float level(float given) const { return given + record->reading.mipmapLevelBias; }
  HIPSTATE_DEVICE float stretch() const { return exp2f(record->reading.mipmapLevelBias); }
  HIPSTATE_DEVICE TwoFloats step(float2 given) const { return TwoFloats{given.x, given.y} * stretch(); }
  HIPSTATE_DEVICE Texel step(float4 given) const { return Texel{given.x, given.y, given.z, 0} * stretch(); }

  // The place on a face that a direction points at, and the layer which that face is.
  static HIPSTATE_DEVICE Texel face(float x, float y, float z, int cube) {
    const float across = 1 / fabsf(__builtin_amdgcn_cubema(x, y, z));
    return {__builtin_amdgcn_cubesc(x, y, z) * across + 0.5f, __builtin_amdgcn_cubetc(x, y, z) * across + 0.5f,
            __builtin_amdgcn_cubeid(x, y, z) + 6 * cube, 0};
  }

  // The centres of the four texels, which every filter reads as they are.
  HIPSTATE_DEVICE Texel gather(float x, float y, int channel) const {
    const TwoFloats scale = record->reading.normalizedCoords ? TwoFloats{record->size[0], record->size[1]} : 1;
    const TwoFloats at = TwoFloats{x, y} * scale - (0.5f - 1 / 512.f), corner = {floorf(at.x), floorf(at.y)};
    Texel four;
    for (int i = 0; i < 4; i++) {
      const TwoFloats centre = {i == 1 || i == 2 ? 1.5f : 0.5f, i < 2 ? 1.5f : 0.5f};
      four[i] = __ockl_image_sample_2D(image, sampler, (corner + centre) / scale)[channel & 3];
    }
    return four;
  }
};

// What CUDA refuses and HIP would take, or what neither HIP nor this header can do.
inline cudaError_t check(const cudaTextureDesc &it, cudaChannelFormatDesc format, bool is_filtered) {
  const bool is_integer = format.f != cudaChannelFormatKindFloat;
  const bool reads_floats = it.readMode == cudaReadModeNormalizedFloat;
  if (reads_floats && format.x == 32)
    return noted(cudaErrorInvalidNormSetting);
  if (is_filtered && it.filterMode == cudaFilterModeLinear && is_integer && !reads_floats)
    return noted(cudaErrorInvalidFilterSetting);
  bool has_colour = false, has_border = false;
  for (float channel : it.borderColor)
    has_colour |= channel != 0;
  for (cudaTextureAddressMode mode : it.addressMode)
    has_border |= mode == cudaAddressModeBorder;
  if (!(has_colour && has_border) && !it.seamlessCubemap)
    return cudaSuccess;
  (void)refuse("a border's colour and seamless cubemaps cannot be used without an NVIDIA GPU");
  return noted(cudaErrorNotSupported);
}

template <class Part>
cudaError_t tell(Part *to, cudaTextureObject_t handle, Part TextureRecord::*part) {
  const TextureRecord *record = record_of<TextureRecord>(handle);
  return to && record ? (*to = record->*part, cudaSuccess) : noted(cudaErrorInvalidValue);
}

} // namespace hipstate_cuda

inline cudaError_t cudaCreateTextureObject(cudaTextureObject_t *handle, const cudaResourceDesc *resource,
                                           const cudaTextureDesc *reading, const cudaResourceViewDesc *view) {
  using namespace hipstate_cuda;
  if (!handle || !resource || !reading)
    return noted(cudaErrorInvalidValue);
  const auto &pitched = resource->res.pitch2D;
  ArrayInfo info = {pitched.desc, {pitched.width, pitched.height}};
  if (resource->resType <= cudaResourceTypeMipmappedArray && !find_array(resource->res.array.array, info))
    return noted(cudaErrorInvalidResourceHandle);
  const bool is_mipmap = resource->resType == cudaResourceTypeMipmappedArray;
  const bool is_cube = info.flags & cudaArrayCubemap, is_recast = view && view->format;
  const cudaChannelFormatDesc anything = {16, 0, 0, 0, cudaChannelFormatKindFloat};
  if (cudaError_t error = check(*reading, is_recast ? anything : info.format, resource->resType != cudaResourceTypeLinear))
    return error;

  hipTextureDesc hip = {};
  hip.normalizedCoords = reading->normalizedCoords || is_mipmap || is_cube;
  for (int axis = 0; axis < 3; axis++) {
    const cudaTextureAddressMode mode = reading->addressMode[axis];
    hip.addressMode[axis] = is_cube || !hip.normalizedCoords && mode == cudaAddressModeWrap ? cudaAddressModeClamp : mode;
  }
  hip.filterMode = reading->filterMode;
  hip.readMode = reading->readMode;
  hip.sRGB = reading->sRGB != 0;
  hip.mipmapFilterMode = reading->mipmapFilterMode;
  hip.minMipmapLevelClamp = reading->minMipmapLevelClamp;
  // HIP takes 0 for no limit.
  hip.maxMipmapLevelClamp = reading->maxMipmapLevelClamp > 0 ? reading->maxMipmapLevelClamp : 1e-6f;
  TextureRecord record = {nullptr, {float(info.extent.width), float(info.extent.height)}, *reading, *resource};
  if (view)
    record.view = *view;
  const hipError_t error = hipCreateTextureObject(&record.object, resource, &hip, view);
  return noted(error ? error : publish(handle, record));
}

inline cudaError_t cudaDestroyTextureObject(cudaTextureObject_t handle) {
  auto *record = hipstate_cuda::record_of<hipstate_cuda::TextureRecord>(handle);
  if (!record)
    return hipstate_cuda::noted(handle ? cudaErrorInvalidValue : cudaSuccess);
  const hipError_t error = hipDestroyTextureObject(record->object);
  return hipstate_cuda::noted(error ? error : hipHostFree(record));
}

inline cudaError_t cudaGetTextureObjectResourceDesc(cudaResourceDesc *to, cudaTextureObject_t handle) {
  return hipstate_cuda::tell(to, handle, &hipstate_cuda::TextureRecord::resource);
}

inline cudaError_t cudaGetTextureObjectTextureDesc(cudaTextureDesc *to, cudaTextureObject_t handle) {
  return hipstate_cuda::tell(to, handle, &hipstate_cuda::TextureRecord::reading);
}

inline cudaError_t cudaGetTextureObjectResourceViewDesc(cudaResourceViewDesc *to, cudaTextureObject_t handle) {
  return hipstate_cuda::tell(to, handle, &hipstate_cuda::TextureRecord::view);
}

// Each fetch returns its result, or stores it through a first argument.
#define HIPSTATE_LIST(...) __VA_ARGS__
#define HIPSTATE_FETCH(name, parameters, ...)                                                      \
  template <class T> HIPSTATE_DEVICE T name(cudaTextureObject_t handle, HIPSTATE_LIST parameters) { \
    using namespace hipstate_cuda;                                                                 \
    const Unit it(handle);                                                                         \
    return from_texel<T>(__VA_ARGS__);                                                             \
  }                                                                                                \
  template <class T, class... Rest>                                                                \
  HIPSTATE_DEVICE void name(T *to, cudaTextureObject_t handle, Rest... rest) {                     \
    *to = name<T>(handle, rest...);                                                                \
  }
#define HIPSTATE_SAMPLE(name, kind, parameters, ...)                                               \
  HIPSTATE_FETCH(name, parameters, __ockl_image_sample_##kind(it.image, it.sampler, __VA_ARGS__))
#define HIPSTATE_SAMPLES(name, kind, parameters, at)                                               \
  HIPSTATE_SAMPLE(name, kind, parameters, HIPSTATE_LIST at)                                        \
  HIPSTATE_SAMPLE(name##Lod, lod_##kind, (HIPSTATE_LIST parameters, float level), HIPSTATE_LIST at, it.level(level))

HIPSTATE_FETCH(tex1Dfetch, (int x), __ockl_image_load_1Db(it.image, x))
HIPSTATE_FETCH(tex2Dgather, (float x, float y, int channel = 0), it.gather(x, y, channel))
HIPSTATE_SAMPLES(tex1D, 1D, (float x), (x))
HIPSTATE_SAMPLES(tex2D, 2D, (float x, float y), (TwoFloats{x, y}))
HIPSTATE_SAMPLES(tex3D, 3D, (float x, float y, float z), (Texel{x, y, z, 0}))
HIPSTATE_SAMPLES(tex1DLayered, 1Da, (float x, int layer), (TwoFloats{x, float(layer)}))
HIPSTATE_SAMPLES(tex2DLayered, 2Da, (float x, float y, int layer), (Texel{x, y, float(layer), 0}))
HIPSTATE_SAMPLES(texCubemap, 2Da, (float x, float y, float z), (it.face(x, y, z, 0)))
HIPSTATE_SAMPLES(texCubemapLayered, 2Da, (float x, float y, float z, int layer), (it.face(x, y, z, layer)))
HIPSTATE_SAMPLE(tex1DGrad, grad_1D, (float x, float dx, float dy), x, dx * it.stretch(), dy * it.stretch())
HIPSTATE_SAMPLE(tex2DGrad, grad_2D, (float x, float y, float2 dx, float2 dy), TwoFloats{x, y}, it.step(dx), it.step(dy))
HIPSTATE_SAMPLE(tex3DGrad, grad_3D, (float x, float y, float z, float4 dx, float4 dy), Texel{x, y, z, 0},
                it.step(dx), it.step(dy))
HIPSTATE_SAMPLE(tex1DLayeredGrad, grad_1Da, (float x, int layer, float dx, float dy), TwoFloats{x, float(layer)},
                dx * it.stretch(), dy * it.stretch())
HIPSTATE_SAMPLE(tex2DLayeredGrad, grad_2Da, (float x, float y, int layer, float2 dx, float2 dy),
                Texel{x, y, float(layer), 0}, it.step(dx), it.step(dy))
#undef HIPSTATE_SAMPLES
#undef HIPSTATE_SAMPLE
#undef HIPSTATE_FETCH
#undef HIPSTATE_LIST
