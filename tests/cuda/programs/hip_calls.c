// HIP's module, memory, stream and event calls on the CUDA agent.
// Usage: hip_calls gpu|fake MODULE...      The fake driver runs no kernel, so it shows no results.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// A machine with an NVIDIA GPU need not have HIP's headers.
typedef void *handle;
int hipModuleLoad(handle *, const char *), hipModuleLoadData(handle *, const void *),
    hipModuleUnload(handle), hipModuleGetFunction(handle *, handle, const char *),
    hipModuleGetGlobal(int **, size_t *, handle, const char *),
    hipModuleLaunchKernel(handle, int, int, int, int, int, int, int, handle, void **, void **),
    hipModuleLaunchCooperativeKernel(handle, int, int, int, int, int, int, int, handle, void **),
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *, handle, int, size_t),
    hipMalloc(int **, size_t), hipFree(void *), hipHostMalloc(int **, size_t, int),
    hipHostFree(void *), hipHostRegister(void *, size_t, int), hipHostUnregister(void *),
    hipHostGetDevicePointer(int **, void *, int), hipMemcpy(void *, const void *, size_t, int),
    hipMemcpyAsync(void *, const void *, size_t, int, handle), hipMemset(void *, int, size_t),
    hipMemsetD16(void *, unsigned short, size_t), hipMemsetD32(void *, int, size_t),
    hipStreamCreate(handle *), hipStreamDestroy(handle), hipStreamSynchronize(handle),
    hipStreamWaitEvent(handle, handle, int), hipEventCreate(handle *),
    hipEventRecord(handle, handle), hipEventSynchronize(handle), hipEventDestroy(handle),
    hipEventElapsedTime(float *, handle, handle), hipDeviceSynchronize(void), hipDeviceReset(void),
    hipStreamBeginCapture(handle, int), hipStreamEndCapture(handle, handle *),
    hipGraphInstantiateWithFlags(handle *, handle, long), hipGraphLaunch(handle, handle),
    hipMemAddressReserve(int **, size_t, size_t, void *, long), hipMemAddressFree(void *, size_t),
    hipMemCreate(handle *, size_t, const void *, long), hipMemRelease(handle),
    hipMemMap(void *, size_t, size_t, handle, long), hipMemUnmap(void *, size_t),
    hipMemSetAccess(void *, size_t, const void *, size_t), hipIpcCloseMemHandle(void *),
    hipExtStreamCreateWithCUMask(handle *, int, const int *);
typedef struct { char bytes[64]; } ipc_handle;
int hipIpcGetMemHandle(ipc_handle *, void *), hipIpcOpenMemHandle(int **, ipc_handle, int);
enum { ANY_DIRECTION = 4, INVALID_VALUE = 1, ILLEGAL_ADDRESS = 700, NOT_SUPPORTED = 801, COUNT = 1 << 16 };
#define BYTES (COUNT * sizeof(int))

#define EXPECT(condition) \
  if (!(condition)) printf("FAIL at line %d: %s\n", __LINE__, #condition), exit(1)
#define OK(call) EXPECT((call) == 0)

static int on_gpu, host[COUNT];

static handle function(handle module, const char *name) {
  handle found;
  OK(hipModuleGetFunction(&found, module, name));
  return found;
}

static void add(handle module, handle stream, int *data, int value) {
  void *arguments[] = {&data, &value};
  OK(hipModuleLaunchKernel(function(module, "add"), COUNT / 256, 1, 1, 256, 1, 1, 0, stream,
                           arguments, NULL));
}

static void expect_all(const int *data, int expected) {
  OK(hipMemcpy(host, data, BYTES, ANY_DIRECTION));
  for (int i = 0; on_gpu && i < COUNT; i++) EXPECT(host[i] == expected);
}

static void launches(handle module) {
  int *data, *bias, ten = 10, blocks;
  size_t size;
  OK(hipMalloc(&data, BYTES));
  OK(hipMemsetD32(data, 1000, COUNT));
  OK(hipModuleGetGlobal(&bias, &size, module, "bias"));
  EXPECT(size == sizeof ten);
  add(module, NULL, data, 100);
  OK(hipMemcpy(bias, &ten, size, ANY_DIRECTION));

  struct { int *data, value; } packed = {data, 200};
  size = sizeof packed;
  void *extra[] = {(void *)1, &packed, (void *)2, &size, (void *)3};
  void *each[] = {&packed.data, &packed.value};
  handle kernel = function(module, "add");
  OK(hipModuleLaunchKernel(kernel, COUNT / 256, 1, 1, 256, 1, 1, 0, NULL, NULL, extra));
  OK(hipModuleLaunchCooperativeKernel(kernel, COUNT / 1024, 1, 1, 1024, 1, 1, 0, NULL, each));
  expect_all(data, 1000 + 101 + 210 + 210);
  OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 256, 0));
  EXPECT(blocks >= 4 && blocks <= 8);
  OK(hipFree(data));
  OK(hipModuleUnload(module));
}

static void fills(void) {
  int *data;
  unsigned char got[16];
  OK(hipMalloc(&data, sizeof got));
  OK(hipMemset(data, 'a', sizeof got));
  OK(hipMemsetD16((char *)data + 2, 'b' | 'c' << 8, 3));
  OK(hipMemsetD32(data + 3, 0x67666564, 1));
  OK(hipMemcpy(got, data, sizeof got, ANY_DIRECTION));
  EXPECT(!memcmp(got, "aabcbcbcaaaadefg", sizeof got));
  OK(hipFree(data));
}

static void host_memory(handle module) {
  int *pinned, *own = aligned_alloc(4096, BYTES), *mapped;
  OK(hipHostMalloc(&pinned, BYTES, 0));
  OK(hipHostRegister(own, BYTES, 0));
  OK(hipHostGetDevicePointer(&mapped, own, 0));
  memset(pinned, 0, BYTES);
  memset(own, 0, BYTES);
  add(module, NULL, pinned, 1);
  add(module, NULL, mapped, 2);
  expect_all(pinned, 2);
  expect_all(own, 3);
  OK(hipHostFree(pinned));
  OK(hipHostUnregister(own));
}

static void the_drivers_memory(handle module) {
  int (*allocate)(int **, size_t) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemAlloc_v2");
  int *data;
  OK(allocate(&data, BYTES));
  OK(hipMemset(data, 0, BYTES));
  add(module, NULL, data, 4);
  expect_all(data, 5);
  EXPECT(hipMemcpy(host, data + 1, BYTES, ANY_DIRECTION) == INVALID_VALUE);
}

static void streams_and_events(handle module) {
  handle first, second, start, end;
  int *data, *pinned;
  float elapsed;
  unsigned long long pause = 400 * 1000 * 1000;
  OK(hipStreamCreate(&first) | hipStreamCreate(&second));
  OK(hipEventCreate(&start) | hipEventCreate(&end));
  OK(hipMalloc(&data, BYTES) | hipHostMalloc(&pinned, BYTES, 0) | hipMemset(data, 0, BYTES));
  handle kernel = function(module, "pause_for");
  OK(hipEventRecord(start, first));
  OK(hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, first, (void *[]){&pause}, NULL));
  add(module, first, data, 6);
  OK(hipEventRecord(end, first));
  OK(hipStreamWaitEvent(second, end, 0));
  OK(hipMemcpyAsync(pinned, data, BYTES, ANY_DIRECTION, second));
  add(module, second, pinned, 1);
  OK(hipStreamSynchronize(second));
  expect_all(pinned, 9);
  OK(hipEventSynchronize(end));
  OK(hipEventElapsedTime(&elapsed, start, end));
  EXPECT(elapsed >= (on_gpu ? 399 : 0) && elapsed < 60000);
  OK(hipStreamDestroy(first) | hipStreamDestroy(second));
  OK(hipEventDestroy(start) | hipEventDestroy(end));
}

static void graphs(handle module) {
  handle stream, graph, exec;
  int *data, mask = 1;
  OK(hipStreamCreate(&stream) | hipMalloc(&data, BYTES) | hipMemset(data, 0, BYTES));
  OK(hipStreamBeginCapture(stream, 0));
  add(module, stream, data, 1);
  add(module, stream, data, 2);
  OK(hipStreamEndCapture(stream, &graph) || hipGraphInstantiateWithFlags(&exec, graph, 0));
  OK(hipGraphLaunch(exec, stream) || hipGraphLaunch(exec, stream));
  expect_all(data, 10);
  EXPECT(hipExtStreamCreateWithCUMask(&stream, 1, &mask) == NOT_SUPPORTED);
}

// One allocation at two addresses.
static void virtual_memory(handle module) {
  const size_t size = 2 << 20;
  const int pinned_on_device[8] = {1, 0, 1, 0}, writable_by_device[] = {1, 0, 3};
  handle allocation;
  int *data;
  OK(hipMemAddressReserve(&data, 2 * size, 0, NULL, 0) || hipMemCreate(&allocation, size, pinned_on_device, 0));
  int *alias = data + size / sizeof *data;
  OK(hipMemMap(data, size, 0, allocation, 0) || hipMemMap(alias, size, 0, allocation, 0));
  OK(hipMemRelease(allocation) || hipMemSetAccess(data, 2 * size, writable_by_device, 1));
  OK(hipMemsetD32(data, 40, 2 * size / sizeof *data));
  add(module, NULL, data, 1);
  expect_all(alias, 42);
  OK(hipMemUnmap(data, 2 * size) || hipMemAddressFree(data, 2 * size));
}

// The child is forked before the first call.
static void two_processes(void) {
  int ends[2], *data, status;
  ipc_handle exported;
  OK(pipe(ends));
  if (!fork()) {
    EXPECT(read(ends[0], &exported, sizeof exported) == sizeof exported);
    OK(hipIpcOpenMemHandle(&data, exported, 1));
    expect_all(data, 3);
    exit(hipMemsetD32(data, 4, COUNT) || hipIpcCloseMemHandle(data));
  }
  OK(hipMalloc(&data, BYTES) || hipMemsetD32(data, 3, COUNT) || hipIpcGetMemHandle(&exported, data));
  EXPECT(write(ends[1], &exported, sizeof exported) == sizeof exported);
  EXPECT(wait(&status) > 0 && status == 0);
  expect_all(data, 4);
}

static char *contents(const char *path) {
  char *bytes = calloc(1, 1 << 20);
  EXPECT(fread(bytes, 1, 1 << 20, fopen(path, "rb")) > 0);
  return bytes;
}

int main(int count, char **arguments) {
  handle module;
  on_gpu = !strcmp(arguments[1], "gpu");
  if (on_gpu) two_processes();
  for (int i = 2; i < count; i++) {
    OK(hipModuleLoad(&module, arguments[i]));
    launches(module);
    OK(hipModuleLoadData(&module, contents(arguments[i])));
    launches(module);
  }
  OK(hipModuleLoad(&module, arguments[2]));
  fills();
  host_memory(module);
  the_drivers_memory(module);
  streams_and_events(module);
  graphs(module);
  if (on_gpu) virtual_memory(module);

  long number = 8;
  void *each[] = {&number};
  OK(hipModuleLaunchKernel(function(module, "greet"), 1, 1, 1, 1, 1, 1, 0, NULL, each, NULL));
  OK(hipDeviceSynchronize());
  OK(hipModuleLaunchKernel(function(module, "wild"), 1, 1, 1, 1, 1, 1, 0, NULL, each, NULL));
  setenv("HIPSTATE_EXPECT_FAULTS", "1", 1);
  EXPECT(hipDeviceSynchronize() == ILLEGAL_ADDRESS);
  EXPECT(hipDeviceReset() == ILLEGAL_ADDRESS);
  puts("PASS");
}
