// Opens every runtime at once. They share their devices and memory, and each keeps its own rules.
#define _GNU_SOURCE
#include "expect.h"

#include <dlfcn.h>
#include <string.h>

#define CALL(library, name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)
#define TEXT(library, code) ((const char *(*)(int))dlsym(library, "hipGetErrorString"))(code)

int main(void) {
  void *hcc = dlopen("libhip_hcc.so", RTLD_NOW), *v5 = dlopen("libamdhip64.so.5", RTLD_NOW),
       *v6 = dlopen("/opt/rocm/lib/libamdhip64.so.6.3.60303", RTLD_NOW), *v7 = dlopen("libamdhip64.so.7", RTLD_NOW);
  EXPECT(hcc && v5 && v6 && v7 && !dlopen("libamdhip64.so.8", RTLD_NOW));

  struct { int type, device; void *rest[3]; } found;
  void *memory;
  EXPECT(CALL(hcc, hipMalloc, &memory, 8L) == 0);
  EXPECT(CALL(v5, hipPointerGetAttributes, &found, memory) == 0 && found.type == 1);
  EXPECT(CALL(v7, hipPointerGetAttributes, &found, memory) == 0 && found.type == 2);
  EXPECT(CALL(hcc, hipPointerGetAttributes, &found, &found) == 1011);
  EXPECT(CALL(v5, hipPointerGetAttributes, &found, &found) == 1);
  EXPECT(CALL(v6, hipPointerGetAttributes, &found, &found) == 0 && found.type == 0);
  EXPECT(CALL(v6, hipPointerGetAttributes, &found, NULL) == 1);
  EXPECT(CALL(v7, hipPointerGetAttributes, &found, NULL) == 0);

  EXPECT(CALL(v6, hipSetDevice, 9) == 101 && CALL(v6, hipSetDevice, 0) == 0 && CALL(v6, hipGetLastError) == 0);
  EXPECT(CALL(v7, hipSetDevice, 9) == 101 && CALL(v7, hipSetDevice, 0) == 0 && CALL(v7, hipPeekAtLastError) == 101);
  EXPECT(CALL(v7, hipGetLastError) == 101 && CALL(v7, hipGetLastError) == 0);
  EXPECT(!strcmp(TEXT(hcc, 1011), "hipErrorInvalidValue") && !strcmp(TEXT(v5, 1), "hipErrorInvalidValue"));
  EXPECT(!strcmp(TEXT(v7, 1), "invalid argument"));
  EXPECT(CALL(v6, hipGLGetDevices, &memory, 0) == 801 && CALL(v6, hipGetLastError) == 801);

  void *entry, *event;
  int status;
  EXPECT(CALL(v6, hipGetProcAddress, "hipGetDeviceProperties", &entry, 603, 0L, &status) == 0 && status == 0);
  EXPECT(entry == dlvsym(v6, "hipGetDevicePropertiesR0600", "hip_6.0"));
  EXPECT(CALL(v7, hipGetProcAddress, "hipMemcpy", &entry, 700, 2L, NULL) == 0 && entry == dlsym(v7, "hipMemcpy_spt"));
  EXPECT(CALL(v7, hipGetProcAddress, "malloc", &entry, 700, 0L, &status) == 1 && status == 1 && !entry);
  EXPECT(CALL(v6, hipEventCreate, &event) == 0 && dlvsym(v6, "hipEventRecordWithFlags", "hip_6.4"));
  EXPECT(CALL(v6, hipEventRecordWithFlags, event, NULL, 0) == 0 && CALL(v7, hipEventRecordWithFlags, event, NULL, 2) == 1);

  // The runtime outlives being closed, with work in flight.
  void *stream;
  EXPECT(CALL(v5, hipStreamCreate, &stream) == 0 && CALL(v5, hipMalloc, &memory, 1L << 24) == 0);
  EXPECT(CALL(v5, hipMemsetAsync, memory, 7, 1L << 24, stream) == 0);
  EXPECT(!dlclose(hcc) && !dlclose(v5) && !dlclose(v6) && !dlclose(v7));
  char last = 0;
  v6 = dlopen("libamdhip64.so", RTLD_NOW);
  EXPECT(CALL(v6, hipMemcpy, &last, (char *)memory + (1 << 24) - 1, 1L, 2) == 0 && last == 7);
  puts("PASS");
}
