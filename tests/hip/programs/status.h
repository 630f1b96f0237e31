// For programs that make calls fail on purpose. Built by nvcc, they are their own CUDA twins.
#pragma once

#include "check.h"

#define EXPECT_STATUS(want, ...)                                                                   \
  do {                                                                                             \
    const hipError_t got_ = (__VA_ARGS__);                                                         \
    if (got_ != (want))                                                                            \
      fail("line %d: %s: %s, and not %s", __LINE__, #__VA_ARGS__, hipGetErrorName(got_), #want);   \
    (void)hipGetLastError();                                                                       \
  } while (0)

#define EXPECT(...)                                                                                \
  do {                                                                                             \
    if (!(__VA_ARGS__)) fail("line %d: %s", __LINE__, #__VA_ARGS__);                               \
  } while (0)

// What CUDA lacks, leaves undefined, or has another code for.
#ifdef __NVCC__
#define HIP_ONLY(...)
#else
#define HIP_ONLY(...) __VA_ARGS__
#endif

inline hipStream_t new_stream() {
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

inline hipEvent_t new_event(unsigned flags = 0) {
  hipEvent_t event;
  CHECK(hipEventCreateWithFlags(&event, flags));
  return event;
}

// Zeros that the host and kernels share.
template <class T> T *new_pinned(size_t count) {
  T *values;
  CHECK(hipHostMalloc((void **)&values, count * sizeof(T), hipHostMallocPortable | hipHostMallocMapped));
  std::memset(values, 0, count * sizeof(T));
  return values;
}
