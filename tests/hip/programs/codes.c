// Prints the status of calls with bad or odd arguments, one to a line, so that two runtimes can be
// compared. It declares nothing through HIP's headers, and so links against any release.
// Usage: codes MODULE [LINE_TO_LEAVE_OUT...]
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef struct { unsigned x, y, z; } dim3;
typedef struct { size_t width, height, depth; } extent;
typedef struct { void *address; size_t pitch, width, height; } pitched;
typedef struct { void *array; size_t x, y, z; pitched memory; } side;
typedef struct { side from, to; extent size; int kind; } volume;
typedef struct { int type, device; void *on_device, *on_host; int managed; unsigned flags; } attributes;
const char *hipGetErrorName(int), *hipGetErrorString(int);

static char **left_out;

static int is_wanted(const char *line) {
  for (char **start = left_out; *start; start++)
    if (!strncmp(line, *start, strlen(*start))) return 0;
  return 1;
}

#define TRY(name, ...) do { int name(); if (is_wanted(#name "(" #__VA_ARGS__ ")")) { \
    printf("%s(%s): ", #name, #__VA_ARGS__); fflush(stdout); puts(hipGetErrorName(name(__VA_ARGS__))); } } while (0)
#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))
#define NONE ((void *)0)

static int number, other;
static size_t size, total;
static void *pointer, *device, *pinned, *stream, *dead, *event, *untimed, *module, *function;
static char host[8192] __attribute__((aligned(4096))), text[2048];

static void errors(void) {
  for (int code = -1; code < 1060; code++)
    if (code == 999 || code == 998 || strcmp(hipGetErrorName(code), "hipErrorUnknown"))
      printf("%d: %s: %s\n", code, hipGetErrorName(code), hipGetErrorString(code));
  TRY(hipSetDevice, 9); TRY(hipPeekAtLastError); TRY(hipGetLastError); TRY(hipGetLastError);
  TRY(hipSetDevice, 9); TRY(hipSetDevice, 0); TRY(hipGetLastError);
}

static void devices(void) {
  TRY(hipInit, 0); TRY(hipInit, 1);
  TRY(hipGetDeviceCount, NONE); TRY(hipGetDeviceCount, &number); SHOW(number);
  TRY(hipGetDevice, NONE); TRY(hipSetDevice, -1); TRY(hipSetDevice, 2);
  TRY(hipDeviceGet, NONE, 0); TRY(hipDeviceGet, &number, 2);
  TRY(hipDriverGetVersion, NONE); TRY(hipRuntimeGetVersion, NONE);
  TRY(hipRuntimeGetVersion, &number); SHOW(number / 100000);
  TRY(hipGetDeviceProperties, NONE, 0); TRY(hipGetDeviceProperties, text, 2); TRY(hipGetDeviceProperties, text, -1);
  TRY(hipDeviceGetAttribute, NONE, 87, 0); TRY(hipDeviceGetAttribute, &number, 87, 2);
  TRY(hipDeviceGetAttribute, &number, 5000, 0); TRY(hipDeviceGetAttribute, &number, -1, 0);
  const int facts[] = {3, 5, 6, 8, 16, 17, 19, 23, 26, 27, 28, 29, 56, 57, 59, 60, 61, 63, 67, 68, 71, 74, 87, 10002};
  for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
    int hipDeviceGetAttribute(), status = hipDeviceGetAttribute(&number, facts[i], 1);
    printf("attribute %d: %d, %d\n", facts[i], status, number);
  }
  TRY(hipDeviceGetName, NONE, 9, 0); TRY(hipDeviceGetName, text, 0, 0); TRY(hipDeviceGetName, text, 99, 2);
  TRY(hipDeviceTotalMem, NONE, 0); TRY(hipDeviceTotalMem, &size, 2); TRY(hipDeviceTotalMem, &size, 0); SHOW(size);
  TRY(hipDeviceComputeCapability, NONE, &other, 0); TRY(hipDeviceComputeCapability, &number, &other, 2);
  TRY(hipDeviceGetPCIBusId, NONE, 20, 0); TRY(hipDeviceGetPCIBusId, text, 0, 0); TRY(hipDeviceGetPCIBusId, text, 20, 2);
  TRY(hipDeviceGetPCIBusId, text, 5, 0); TRY(hipDeviceGetPCIBusId, text, 20, 1); puts(text);
  TRY(hipDeviceGetByPCIBusId, &number, text); SHOW(number);
  TRY(hipDeviceGetByPCIBusId, &number, "0000:ee:00.0"); TRY(hipDeviceGetByPCIBusId, &number, NONE);
  TRY(hipDeviceGetLimit, NONE, 2); TRY(hipDeviceGetLimit, &size, 0); TRY(hipDeviceGetLimit, &size, 1);
  TRY(hipDeviceGetLimit, &size, 2); TRY(hipDeviceGetLimit, &size, 77);
  TRY(hipGetDeviceFlags, NONE); TRY(hipSetDeviceFlags, 4); TRY(hipSetDeviceFlags, 3); TRY(hipSetDeviceFlags, 0x100);
  TRY(hipSetDeviceFlags, 0);
  TRY(hipDeviceGetCacheConfig, NONE); TRY(hipDeviceGetSharedMemConfig, NONE);
  TRY(hipDeviceGetSharedMemConfig, &number); SHOW(number);
  TRY(hipDeviceGetStreamPriorityRange, NONE, NONE); TRY(hipDeviceGetStreamPriorityRange, &number, &other); SHOW(number); SHOW(other);
  TRY(hipChooseDevice, NONE, text); TRY(hipChooseDevice, &number, NONE);
  TRY(hipDeviceCanAccessPeer, NONE, 0, 1); TRY(hipDeviceCanAccessPeer, &number, 0, 2);
  TRY(hipDeviceCanAccessPeer, &number, 0, 0); SHOW(number);
  TRY(hipDeviceEnablePeerAccess, 0, 0); TRY(hipDeviceEnablePeerAccess, 2, 0); TRY(hipDeviceEnablePeerAccess, 1, 1);
  TRY(hipDeviceDisablePeerAccess, 1); TRY(hipDeviceEnablePeerAccess, 1, 0); TRY(hipDeviceEnablePeerAccess, 1, 0);
  TRY(hipDeviceDisablePeerAccess, 1); TRY(hipDeviceDisablePeerAccess, 2);
  TRY(hipDeviceGetP2PAttribute, NONE, 1, 0, 1); TRY(hipDeviceGetP2PAttribute, &number, 1, 0, 0);
  TRY(hipDeviceGetP2PAttribute, &number, 9, 0, 1);
  TRY(hipCtxCreate, &pointer, 0, 2); TRY(hipCtxDestroy, NONE); TRY(hipCtxPushCurrent, NONE);
  TRY(hipCtxGetCurrent, &pointer); TRY(hipCtxSetCurrent, pointer); TRY(hipCtxPopCurrent, &pointer);
  TRY(hipDevicePrimaryCtxRetain, &pointer, 2); TRY(hipDevicePrimaryCtxSetFlags, 0, 0);
}

static void allocations(void) {
  TRY(hipMalloc, NONE, 8L); TRY(hipMalloc, &pointer, 0L); SHOW(pointer); TRY(hipMalloc, &pointer, 1L << 50);
  TRY(hipMalloc, &pointer, -1L); TRY(hipMalloc, &device, 4096L);
  TRY(hipHostMalloc, NONE, 8L, 0); TRY(hipHostMalloc, &pointer, 0L, 0); TRY(hipHostMalloc, &pointer, 8L, 0xc0000000);
  TRY(hipHostMalloc, &pointer, 1L << 50, 0); TRY(hipHostMalloc, &pinned, 4096L, 0);
  TRY(hipMallocManaged, NONE, 8L, 1); TRY(hipMallocManaged, &pointer, 0L, 1); TRY(hipMallocManaged, &pointer, 8L, 9);
  TRY(hipExtMallocWithFlags, &pointer, 8L, 99);
  TRY(hipMallocPitch, NONE, &size, 8L, 8L); TRY(hipMallocPitch, &pointer, &size, 0L, 8L);
  TRY(hipMallocPitch, &pointer, &size, 70L, 3L); SHOW(size); TRY(hipMallocPitch, &pointer, &size, 1L << 30, 1L << 30);
  TRY(hipMalloc3D, NONE, (extent){1, 1, 1}); TRY(hipMalloc3D, text, (extent){0, 0, 0});
  TRY(hipFree, NONE); TRY(hipFree, host); TRY(hipHostFree, NONE); TRY(hipHostFree, host);
  TRY(hipMalloc, &pointer, 8L); TRY(hipFree, pointer); TRY(hipFree, pointer);
  TRY(hipMemGetInfo, NONE, NONE); TRY(hipMemGetInfo, &size, &total); SHOW(total);
  TRY(hipHostRegister, NONE, 8L, 0); TRY(hipHostRegister, host, 0L, 0); TRY(hipHostRegister, host, 4096L, 0);
  TRY(hipHostRegister, host, 4096L, 0); TRY(hipHostUnregister, host);
  TRY(hipHostUnregister, NONE); TRY(hipHostUnregister, text);
  TRY(hipHostGetDevicePointer, NONE, pinned, 0); TRY(hipHostGetDevicePointer, &pointer, text, 0);
  TRY(hipHostGetFlags, NONE, pinned); TRY(hipHostGetFlags, &number, text);
  TRY(hipMemGetAddressRange, &pointer, &size, text); TRY(hipMemPtrGetInfo, device, &size); SHOW(size);
  TRY(hipMemPtrGetInfo, text, &size);
  attributes found = {9, 9};
  TRY(hipPointerGetAttributes, NONE, device); TRY(hipPointerGetAttributes, &found, NONE);
  TRY(hipPointerGetAttributes, &found, text); SHOW(found.type); SHOW(found.device);
  TRY(hipPointerGetAttributes, &found, (char *)device + 8); SHOW(found.type); SHOW((char *)found.on_device - (char *)device);
  TRY(hipPointerGetAttributes, &found, pinned); SHOW(found.type); SHOW(found.on_host == pinned);
  TRY(hipPointerGetAttribute, NONE, 2, device); TRY(hipPointerGetAttribute, &size, 2, text);
  TRY(hipPointerGetAttribute, &size, 99, device); TRY(hipPointerGetAttribute, &number, 2, device); SHOW(number);
  TRY(hipMallocAsync, NONE, 8L, NONE); TRY(hipFreeAsync, NONE, NONE);
  TRY(hipDeviceGetDefaultMemPool, NONE, 0); TRY(hipDeviceGetDefaultMemPool, &pointer, 2);
  TRY(hipMemPoolCreate, &pointer, NONE); TRY(hipMemPoolDestroy, NONE); TRY(hipMemPoolTrimTo, NONE, 0L);
  TRY(hipMemPrefetchAsync, NONE, 8L, 0, NONE); TRY(hipMemAdvise, NONE, 8L, 1, 0);
}

// Each attribute has a width of its own, so the bytes around it are shown too.
static void pointer_attributes(void) {
  int hipPointerGetAttribute(), hipMallocManaged();
  void *managed;
  hipMallocManaged(&managed, 64L, 1);
  void *addresses[] = {(char *)device + 8, pinned, managed, text};
  const int which[] = {2, 6, 8, 9, 12, 13, 16};
  for (int kind = 0; kind < 4; kind++)
    for (size_t i = 0; i < sizeof which / sizeof *which; i++) {
      uint64_t value = 0x5555555555555555;
      const int status = hipPointerGetAttribute(&value, which[i], addresses[kind]);
      printf("attribute %d of kind %d: %d, %lx\n", which[i], kind, status, value);
    }
  void *values[] = {&number};
  TRY(hipDrvPointerGetAttributes, 1, (int[]){9}, values, text); SHOW(number);
  TRY(hipHostGetDevicePointer, &pointer, pinned, 1); TRY(hipHostGetFlags, &number, device);
  TRY(hipExtMallocWithFlags, &pointer, 16L, 2);
  TRY(hipDeviceGetAttribute, &pointer, 10005, 0); TRY(hipDeviceGetAttribute, &pointer, 10006, 0);
}

typedef struct { size_t x, y; int type; void *host, *device, *array; size_t pitch; } rows_side;
typedef struct { rows_side from, to; size_t width, height; } rows;

// Copies rows of 4 bytes to the device with these pitches and offset, and shows where they landed.
static void copy_rows(size_t from_pitch, size_t to_pitch, size_t x) {
  int hipRuntimeGetVersion(), hipMemset(), hipMemcpy(), hipMemcpyParam2D();
  char letters[] = "abcdefghijklmnopqrstuvwxyz", landed[25] = "";
  hipRuntimeGetVersion(&number);
  const int on_host = number >= 60000000;
  rows copy = {{0, 0, on_host, letters, 0, 0, from_pitch}, {x, 0, on_host + 1, 0, device, 0, to_pitch}, 4, 3};
  hipMemset(device, '.', 24L);
  const int status = hipMemcpyParam2D(&copy);
  hipMemcpy(landed, device, 24L, 2);
  printf("pitches %zu and %zu at %zu: %d, %s\n", from_pitch, to_pitch, x, status, landed);
}

static void transfers(void) {
  copy_rows(0, 0, 0), copy_rows(0, 6, 0), copy_rows(6, 0, 0), copy_rows(0, 0, 2), copy_rows(4, 5, 2);
  TRY(hipMemcpy, NONE, host, 8L, 1); TRY(hipMemcpy, device, NONE, 8L, 1); TRY(hipMemcpy, NONE, NONE, 0L, 1);
  TRY(hipMemcpy, device, host, 4097L, 1); TRY(hipMemcpy, host, (char *)device + 1, 4096L, 2);
  TRY(hipMemcpy, device, host, 8L, 9); TRY(hipMemcpy, device, host, 8L, 2); TRY(hipMemcpy, text, host, 8L, 1);
  TRY(hipMemcpy, text, host, 8L, 0); TRY(hipMemcpy, device, device, 8L, 3);
  TRY(hipMemcpyAsync, NONE, host, 8L, 1, NONE); TRY(hipMemcpyAsync, device, host, 4097L, 1, NONE);
  TRY(hipMemcpyHtoD, NONE, host, 8L); TRY(hipMemcpyDtoH, host, NONE, 8L); TRY(hipMemcpyDtoD, device, NONE, 8L);
  TRY(hipMemcpyPeer, device, 2, device, 0, 8L); TRY(hipMemcpyPeer, NONE, 0, device, 0, 8L);
  TRY(hipMemcpy2D, device, 4L, host, 8L, 8L, 2L, 1); TRY(hipMemcpy2D, device, 8L, host, 4L, 8L, 2L, 1);
  TRY(hipMemcpy2D, NONE, 8L, host, 8L, 8L, 2L, 1); TRY(hipMemcpy2D, device, 8L, host, 8L, 0L, 2L, 1);
  TRY(hipMemcpy2D, device, 8L, host, 8L, 8L, 2L, 9); TRY(hipMemcpy2D, device, 1024L, host, 8L, 8L, 5L, 1);
  volume copy = {{0, 0, 0, 0, {host, 16, 16, 4}}, {0, 0, 0, 0, {device, 16, 16, 4}}, {16, 4, 2}, 1};
  volume wide = copy, packed = copy, narrow = copy, astray = copy, backward = copy;
  wide.size.width = 17, astray.to.memory.address = 0, backward.kind = 9;
  packed.from.memory.height = packed.to.memory.height = 0, narrow.to.memory.width = 17;
  TRY(hipMemcpy3D, &packed); TRY(hipMemcpy3D, &narrow);
  TRY(hipMemcpy3D, NONE); TRY(hipMemcpy3D, &copy); TRY(hipMemcpy3D, &wide); TRY(hipMemcpy3D, &astray); TRY(hipMemcpy3D, &backward);
  TRY(hipMemcpyParam2D, NONE); TRY(hipDrvMemcpy3D, NONE);
  TRY(hipMemset, NONE, 0, 8L); TRY(hipMemset, NONE, 0, 0L); TRY(hipMemset, device, 0, 4097L); TRY(hipMemset, text, 0, 8L);
  TRY(hipMemset, pinned, 0, 8L); TRY(hipMemsetD32, device, 0, 1025L); TRY(hipMemsetD16, NONE, 0, 2L);
  TRY(hipMemset2D, NONE, 8L, 0, 8L, 2L); TRY(hipMemset2D, device, 4L, 0, 8L, 2L); TRY(hipMemset2D, device, 1024L, 0, 8L, 5L);
  TRY(hipMemcpyToSymbol, NONE, host, 4L, 0L, 1); TRY(hipMemcpyToSymbol, text, host, 4L, 0L, 1);
  TRY(hipMemcpyFromSymbol, host, text, 4L, 0L, 2); TRY(hipMemcpyFromSymbol, host, text, 4L, 0L, 1);
  TRY(hipGetSymbolAddress, &pointer, text); TRY(hipGetSymbolAddress, NONE, text); TRY(hipGetSymbolSize, &size, NONE);
}

static void streams(void) {
  float time;
  TRY(hipStreamCreate, NONE); TRY(hipStreamCreateWithFlags, &stream, 2); TRY(hipStreamCreateWithFlags, NONE, 0);
  TRY(hipStreamCreateWithPriority, NONE, 0, 0); TRY(hipStreamCreateWithPriority, &stream, 0, -9);
  TRY(hipStreamGetPriority, stream, NONE); TRY(hipStreamGetPriority, stream, &number); SHOW(number);
  TRY(hipStreamGetFlags, stream, NONE); TRY(hipStreamGetFlags, NONE, &number); TRY(hipStreamGetPriority, NONE, &number);
  TRY(hipStreamAddCallback, stream, NONE, NONE, 0); TRY(hipStreamAddCallback, stream, text, NONE, 1);
  TRY(hipStreamIsCapturing, stream, NONE); TRY(hipStreamIsCapturing, stream, &number); SHOW(number);
  TRY(hipEventCreate, NONE); TRY(hipEventCreateWithFlags, &event, 0x100); TRY(hipEventCreateWithFlags, &event, 4);
  TRY(hipEventCreateWithFlags, &event, 0xc0000000); TRY(hipEventCreate, &event); TRY(hipEventCreateWithFlags, &untimed, 2);
  TRY(hipEventQuery, NONE); TRY(hipEventSynchronize, NONE); TRY(hipEventDestroy, NONE); TRY(hipEventRecord, NONE, stream);
  TRY(hipEventQuery, event); TRY(hipEventSynchronize, event); TRY(hipEventElapsedTime, &time, event, event);
  TRY(hipStreamWaitEvent, stream, NONE, 0); TRY(hipStreamWaitEvent, stream, event, 0); TRY(hipStreamWaitEvent, stream, event, 7);
  TRY(hipEventRecord, event, stream); TRY(hipEventRecord, untimed, stream); TRY(hipStreamSynchronize, stream);
  TRY(hipEventElapsedTime, NONE, event, event); TRY(hipEventElapsedTime, &time, NONE, event);
  TRY(hipEventElapsedTime, &time, event, untimed); TRY(hipEventElapsedTime, &time, event, event);
  TRY(hipSetDevice, 1); TRY(hipEventRecord, event, NONE); TRY(hipSetDevice, 0);
  TRY(hipStreamDestroy, NONE); TRY(hipStreamDestroy, (void *)2); TRY(hipStreamDestroy, stream);
  dead = stream;
  TRY(hipStreamDestroy, dead); TRY(hipStreamSynchronize, dead); TRY(hipStreamQuery, dead);
  TRY(hipStreamGetFlags, dead, &number); TRY(hipEventRecord, event, dead);
  TRY(hipMemcpyAsync, device, host, 8L, 1, dead); TRY(hipMemsetAsync, device, 0, 8L, dead);
}

static void modules(const char *path) {
  const char *text_file = "/etc/os-release";
  TRY(hipModuleLoad, NONE, path); TRY(hipModuleLoad, &module, NONE); TRY(hipModuleLoad, &module, "");
  TRY(hipModuleLoad, &module, "/nonexistent"); TRY(hipModuleLoad, &module, text_file);
  memset(text, 'x', sizeof text - 1);
  TRY(hipModuleLoadData, &module, NONE); TRY(hipModuleLoadData, &module, text); TRY(hipModuleUnload, NONE);
  TRY(hipModuleLoad, &module, path);
  TRY(hipModuleGetFunction, NONE, module, "place"); TRY(hipModuleGetFunction, &function, module, NONE);
  TRY(hipModuleGetFunction, &function, NONE, "place"); TRY(hipModuleGetFunction, &function, module, "");
  TRY(hipModuleGetFunction, &function, module, "absent"); TRY(hipModuleGetFunction, &function, module, "place");
  TRY(hipModuleGetGlobal, &pointer, &size, module, NONE); TRY(hipModuleGetGlobal, &pointer, &size, module, "absent");
  TRY(hipModuleGetGlobal, NONE, NONE, module, "offset"); TRY(hipModuleGetGlobal, NONE, &size, module, "offset");
  TRY(hipFuncGetAttribute, NONE, 0, function); TRY(hipFuncGetAttribute, &number, 99, function);
  TRY(hipFuncGetAttribute, &number, 0, NONE); TRY(hipFuncGetAttribute, &number, 0, function); SHOW(number);
  TRY(hipFuncGetAttribute, &number, 1, function); SHOW(number); TRY(hipFuncGetAttribute, &number, 8, function); SHOW(number);
  TRY(hipFuncGetAttributes, NONE, host); TRY(hipFuncGetAttributes, text, NONE); TRY(hipFuncGetAttributes, text, host);
  TRY(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, NONE, function, 64, 0L);
  TRY(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, &number, function, 0, 0L);
  TRY(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, &number, function, 128, 0L); SHOW(number);
  TRY(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, &number, function, 64, 20000L); SHOW(number);
  TRY(hipOccupancyMaxActiveBlocksPerMultiprocessor, &number, host, 64, 0L);
  TRY(hipOccupancyMaxActiveBlocksPerMultiprocessor, &number, NONE, 64, 0L);
  TRY(hipOccupancyMaxPotentialBlockSize, &number, &other, NONE, 0L, 0);
  TRY(hipOccupancyMaxPotentialBlockSize, &number, &other, host, 0L, 0);
  TRY(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, &number, function, 64, 0L, 2);
  TRY(hipModuleOccupancyMaxPotentialBlockSize, NONE, &other, function, 0L, 0);

  char scale = 1;
  void *values[] = {&scale, &device}, *odd[] = {(void *)9, 0, 0, 0, (void *)3};
  TRY(hipModuleLaunchKernel, function, 1, 1, 1, 64, 1, 1, 0, NONE, values, NONE);
  TRY(hipModuleLaunchKernel, NONE, 1, 1, 1, 64, 1, 1, 0, NONE, values, NONE);
  TRY(hipModuleLaunchKernel, function, 0, 1, 1, 64, 1, 1, 0, NONE, values, NONE);
  TRY(hipModuleLaunchKernel, function, 1, 1, 1, 0, 1, 1, 0, NONE, values, NONE);
  TRY(hipModuleLaunchKernel, function, 1, 1, 1, 129, 1, 1, 0, NONE, values, NONE);
  TRY(hipModuleLaunchKernel, function, 1, 1, 1, 1025, 1, 1, 0, NONE, values, NONE);
  TRY(hipModuleLaunchKernel, function, 1 << 30, 1, 1, 64, 1, 1, 0, NONE, values, NONE);
  TRY(hipModuleLaunchKernel, function, 1, 1, 1, 64, 1, 1, 70000, NONE, values, NONE);
  TRY(hipModuleLaunchKernel, function, 1, 1, 1, 64, 1, 1, 0, NONE, values, odd);
  TRY(hipModuleLaunchKernel, function, 1, 1, 1, 64, 1, 1, 0, NONE, NONE, odd);
  TRY(hipModuleLaunchKernel, function, 1, 1, 1, 64, 1, 1, 0, dead, values, NONE);
  const dim3 one = {1, 1, 1};
  TRY(hipLaunchKernel, NONE, one, one, values, 0L, NONE); TRY(hipLaunchKernel, host, one, one, values, 0L, NONE);
  TRY(hipDeviceSynchronize); TRY(hipModuleUnload, module);
}

static void graphs(void) {
  void *graph, *other, *exec, *a, *b, *node, *found[4];
  struct { void *to; unsigned element; size_t height, pitch; unsigned value; size_t width; } fill = {device, 3, 1, 0, 0, 8};
  struct { void (*function)(); void *data; } no_function = {0};
  TRY(hipGraphCreate, NONE, 0); TRY(hipGraphCreate, &graph, 1); TRY(hipGraphCreate, &graph, 0); TRY(hipGraphCreate, &other, 0);
  TRY(hipGraphAddEmptyNode, NONE, graph, NONE, 0L); TRY(hipGraphAddEmptyNode, &a, NONE, NONE, 0L);
  TRY(hipGraphAddEmptyNode, &a, graph, NONE, 1L); TRY(hipGraphAddEmptyNode, &a, graph, NONE, 0L);
  TRY(hipGraphAddMemsetNode, &b, graph, &a, 1L, NONE); TRY(hipGraphAddMemsetNode, &b, graph, &a, 1L, &fill);
  fill.element = 1;
  TRY(hipGraphAddMemsetNode, &b, graph, &a, 1L, &fill); TRY(hipGraphNodeGetType, b, &number); SHOW(number);
  TRY(hipGraphAddMemcpyNode1D, &node, other, NONE, 0L, device, host, 8L, 2);
  TRY(hipGraphAddMemcpyNode1D, &node, other, NONE, 0L, device, host, 8L, 1); TRY(hipGraphNodeGetType, node, &number); SHOW(number);
  TRY(hipGraphAddHostNode, &node, graph, NONE, 0L, &no_function); TRY(hipGraphAddKernelNode, &node, graph, NONE, 0L, NONE);
  TRY(hipGraphAddEventRecordNode, &node, graph, NONE, 0L, NONE); TRY(hipGraphAddChildGraphNode, &node, graph, NONE, 0L, NONE);
  TRY(hipGraphAddDependencies, graph, &a, &a, 1L); TRY(hipGraphAddDependencies, graph, NONE, NONE, 0L);
  TRY(hipGraphRemoveDependencies, graph, &b, &a, 1L); TRY(hipGraphChildGraphNodeGetGraph, a, &pointer);
  size = 4;
  TRY(hipGraphGetNodes, graph, found, NONE); TRY(hipGraphGetNodes, graph, found, &size); SHOW(size); SHOW(found[1] == b);
  TRY(hipGraphGetEdges, graph, found, NONE, &size); TRY(hipGraphGetEdges, graph, NONE, NONE, &size); SHOW(size);
  TRY(hipGraphNodeFindInClone, &node, a, other); TRY(hipGraphClone, NONE, graph); TRY(hipGraphDestroyNode, NONE);
  TRY(hipGraphInstantiateWithFlags, &exec, graph, 64L); TRY(hipGraphInstantiateWithFlags, &exec, graph, 0L);
  TRY(hipGraphExecUpdate, exec, other, NONE, &number); TRY(hipGraphExecUpdate, exec, other, &node, &number); SHOW(number);
  TRY(hipGraphLaunch, NONE, NONE); TRY(hipGraphExecDestroy, NONE); TRY(hipGraphExecDestroy, exec);
  TRY(hipGraphDestroy, NONE); TRY(hipGraphDestroy, other); TRY(hipGraphDestroy, other);

  TRY(hipStreamCreate, &stream); TRY(hipStreamBeginCapture, NONE, 0); TRY(hipStreamBeginCapture, stream, 3);
  TRY(hipStreamEndCapture, stream, &graph); TRY(hipStreamEndCapture, NONE, &graph); TRY(hipStreamEndCapture, stream, NONE);
  TRY(hipStreamUpdateCaptureDependencies, stream, NONE, 0L, 0);
  TRY(hipStreamBeginCapture, stream, 0); TRY(hipStreamBeginCapture, stream, 0); TRY(hipMemsetAsync, device, 0, 8L, stream);
  TRY(hipStreamIsCapturing, NONE, &number); TRY(hipStreamUpdateCaptureDependencies, stream, NONE, 0L, 2);
  TRY(hipMalloc, &pointer, 8L); TRY(hipStreamIsCapturing, stream, &number); SHOW(number);
  TRY(hipMemcpy, device, host, 8L, 1); TRY(hipMemsetAsync, device, 0, 8L, stream); TRY(hipStreamEndCapture, stream, &graph);
}

int main(int count, char **arguments) {
  left_out = arguments + 2;
  errors(), devices(), allocations(), pointer_attributes(), transfers(), streams(), modules(arguments[1]), graphs();
  puts("the end");
}
