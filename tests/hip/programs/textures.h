// Arrays and textures that free themselves. With `cuda` for `hip` this builds with nvcc too.
#pragma once

#include "check.h"

// A height or a depth of 0 is a dimension that is not there.
struct Shape {
  int width, height, depth;
  bool is_layered;

  int along(int axis) const { return std::max(1, axis == 0 ? width : axis == 1 ? height : depth); }
  int count() const { return along(0) * along(1) * along(2); }
  int axes() const { return 1 + (height != 0) + (depth != 0 && !is_layered); }
  hipExtent extent() const { return make_hipExtent(width, height, depth); }
  unsigned flags() const { return is_layered ? hipArrayLayered : 0; }

  Shape level(int number) const {
    auto shrunk = [&](int size) { return size ? std::max(1, size >> number) : 0; };
    return {shrunk(width), shrunk(height), is_layered ? depth : shrunk(depth), is_layered};
  }
};

inline void transfer(hipArray_t array, Shape shape, void *host, size_t element, hipMemcpyKind kind) {
  hipMemcpy3DParms copy = {};
  const hipPitchedPtr rows = make_hipPitchedPtr(host, shape.width * element, shape.width, shape.along(1));
  if (kind == hipMemcpyHostToDevice)
    copy.srcPtr = rows, copy.dstArray = array;
  else
    copy.srcArray = array, copy.dstPtr = rows;
  copy.extent = make_hipExtent(shape.width, shape.along(1), shape.along(2));
  copy.kind = kind;
  CHECK(hipMemcpy3D(&copy));
}

template <class T> void upload(hipArray_t array, Shape shape, const std::vector<T> &texels) {
  transfer(array, shape, (void *)texels.data(), sizeof(T), hipMemcpyHostToDevice);
}

template <class T> std::vector<T> download(hipArray_t array, Shape shape) {
  std::vector<T> texels = poisoned<T>(shape.count());
  transfer(array, shape, texels.data(), sizeof(T), hipMemcpyDeviceToHost);
  return texels;
}

struct Array {
  hipArray_t handle;

  Array(Shape shape, hipChannelFormatDesc format, unsigned flags = 0) {
    CHECK(hipMalloc3DArray(&handle, &format, shape.extent(), shape.flags() | flags));
  }
  template <class T>
  Array(Shape shape, const std::vector<T> &texels, unsigned flags = 0)
      : Array(shape, hipCreateChannelDesc<T>(), flags) {
    upload(handle, shape, texels);
  }
  Array(const Array &) = delete;
  ~Array() { CHECK(hipFreeArray(handle)); }
};

inline hipResourceDesc resource(hipArray_t array) {
  hipResourceDesc source = {};
  source.resType = hipResourceTypeArray;
  source.res.array.array = array;
  return source;
}

inline hipResourceDesc resource(hipMipmappedArray_t mipmap) {
  hipResourceDesc source = {};
  source.resType = hipResourceTypeMipmappedArray;
  source.res.mipmap.mipmap = mipmap;
  return source;
}

template <class T> hipResourceDesc resource(T *texels, size_t count) {
  hipResourceDesc source = {};
  source.resType = hipResourceTypeLinear;
  source.res.linear = {texels, hipCreateChannelDesc<T>(), count * sizeof(T)};
  return source;
}

inline hipTextureDesc reading(hipTextureAddressMode mode = hipAddressModeClamp, bool is_linear = false,
                              bool is_normalized = false) {
  hipTextureDesc how = {};
  how.addressMode[0] = how.addressMode[1] = how.addressMode[2] = mode;
  how.filterMode = is_linear ? hipFilterModeLinear : hipFilterModePoint;
  how.normalizedCoords = is_normalized;
  return how;
}

struct Texture {
  hipTextureObject_t object;

  Texture(hipResourceDesc source, hipTextureDesc how, const hipResourceViewDesc *view = nullptr) {
    CHECK(hipCreateTextureObject(&object, &source, &how, view));
  }
  Texture(const Texture &) = delete;
  ~Texture() { CHECK(hipDestroyTextureObject(object)); }
};

inline std::vector<float> ramp(int count, float first = 0) {
  std::vector<float> values(count);
  for (int i = 0; i < count; i++) values[i] = first + i;
  return values;
}
