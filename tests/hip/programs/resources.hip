// Memory, streams and devices in the numbers that large programs have. The argument picks a case.
#include "check.h"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <set>
#include <thread>

__global__ void store(int *target, int value) { *target = value; }
__global__ void add(int *target) { atomicAdd(target, 1); }
__global__ void store_when(volatile int *go, int *target) {
  while (!*go) {}
  *target = 1;
}

static size_t free_memory() {
  size_t available, total;
  CHECK(hipMemGetInfo(&available, &total));
  return available;
}

static int *pinned_zero() {
  int *word;
  CHECK(hipHostMalloc(&word, sizeof *word));
  *word = 0;
  return word;
}

// Sets a flag a little later, by which time a call that should wait for it has begun.
struct Soon : std::thread {
  explicit Soon(int *flag) : thread([=] { usleep(100000), __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }) {}
  ~Soon() { join(); }
};

// Each kind is twice the device's total, and takes none of it.
static void host_memory() {
  size_t available, total;
  CHECK(hipMemGetInfo(&available, &total));
  const size_t count = 2 * total / sizeof(int);
  int *pinned, *managed, *registered = (int *)calloc(count, sizeof(int)), *mapped, *device;
  CHECK(hipHostMalloc(&pinned, 2 * total));
  CHECK(hipMallocManaged(&managed, 2 * total));
  CHECK(hipHostRegister(registered, 2 * total, 0));
  CHECK(hipHostGetDevicePointer((void **)&mapped, registered, 0));
  expect_equal("free memory", free_memory(), available);
  CHECK(hipMalloc(&device, total / 2));
  for (int *memory : {pinned, managed, mapped}) store<<<1, 1>>>(memory + count - 1, 7);
  CHECK_KERNELS();
  for (int *memory : {pinned, managed, registered}) expect_equal("the last word", memory[count - 1], 7);

  // The host's own size is a limit, however the memory is asked for.
  const size_t host = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  int quarters = 0;
  for (void *block; quarters < 5 && hipHostMalloc(&block, host / 4) == hipSuccess;) quarters++;
  expect_equal("quarters of the host's memory", quarters, 3);
  expect_equal("the last", int(hipGetLastError()), int(hipErrorOutOfMemory));
}

// Only managed memory takes advice, but all memory has a coherence.
static void range_attributes() {
  int *device, *pinned = pinned_zero(), *managed, pageable, value;
  static int registered[1024];
  CHECK(hipMalloc(&device, 4));
  CHECK(hipMallocManaged(&managed, 4));
  CHECK(hipHostRegister(registered, sizeof registered, 0));
  for (int *memory : {device, pinned, registered, &pageable, managed})
    for (hipMemRangeAttribute which : {hipMemRangeAttributeReadMostly, hipMemRangeAttributePreferredLocation,
                                       hipMemRangeAttributeAccessedBy, hipMemRangeAttributeLastPrefetchLocation}) {
      const int want = memory == managed ? hipSuccess : hipErrorInvalidValue;
      void *values[] = {&value};
      size_t size = 4;
      value = 77;
      expect_equal("one attribute", int(hipMemRangeGetAttribute(&value, 4, which, memory, 4)), want);
      expect_equal("several", int(hipMemRangeGetAttributes(values, &size, &which, 1, memory, 4)), want);
      expect_equal("whether it was written", value != 77, memory == managed);
    }
  for (int *memory : {device, pinned}) {
    CHECK(hipMemRangeGetAttribute(&value, 4, hipMemRangeAttributeCoherencyMode, memory, 4));
    expect_equal("coherence", value, int(memory == device ? hipMemRangeCoherencyModeCoarseGrain
                                                          : hipMemRangeCoherencyModeFineGrain));
  }
}

static void run_out() {
  size_t available, total, pitch;
  CHECK(hipMemGetInfo(&available, &total));
  std::printf("%zu\n", total);
  const size_t size = total / 16;
  for (int kind = 0; kind < 4; kind++) {
    std::vector<void *> blocks;
    for (hipError_t error = hipSuccess; error != hipErrorOutOfMemory;) {
      void *block;
      error = kind == 0   ? hipMalloc(&block, size)
              : kind == 1 ? hipExtMallocWithFlags(&block, size, hipDeviceMallocFinegrained)
              : kind == 2 ? hipMallocPitch(&block, &pitch, 4096, size / 4096)
                          : hipMallocAsync(&block, size, nullptr);
      if (error == hipSuccess) blocks.push_back(block);
      if (blocks.size() > 16) fail("kind %d got more than the total", kind);
    }
    if (blocks.size() < 15 || free_memory() >= size) fail("kind %d ran out early", kind);
    for (void *block : blocks) CHECK(hipFree(block));
    expect_equal("free memory", free_memory(), available);
  }
  // What is freed in a stream's order serves the next allocation in it.
  int *go = pinned_zero(), *block;
  available = free_memory();
  Soon soon(go);
  for (int round = 0; round < 4; round++) {
    CHECK(hipMallocAsync((void **)&block, 10 * size, nullptr));
    store_when<<<1, 1>>>(go, block);
    CHECK(hipFreeAsync(block, nullptr));
  }
  CHECK_KERNELS();
  // The first launch has loaded code, which must not look like a leak.
  expect_equal("free memory after a launch", free_memory(), available);
}

static void small_blocks() {
  std::vector<int *> blocks(200000);
  for (int *&block : blocks) CHECK(hipMalloc(&block, 64));
  for (size_t i = 0; i < blocks.size(); i += 2) CHECK(hipFree(blocks[i]));
  std::ifstream maps("/proc/self/maps");
  if (std::count(std::istreambuf_iterator<char>(maps), {}, '\n') > 20000) fail("too many mappings");
  std::thread([&] { store<<<1, 1>>>(blocks[1], 7); CHECK_KERNELS(); }).join();
  for (size_t i = 0; i < 2000; i += 2) CHECK(hipMalloc(&blocks[i], 64));
  std::set<int *> distinct(blocks.begin(), blocks.begin() + 2000);
  expect_equal("distinct blocks", distinct.size(), 2000);
  store<<<1, 1>>>(blocks[1000] + 1024, 7);
  expect_equal("an overrun", int(hipDeviceSynchronize()), int(hipErrorIllegalAddress));
}

static void registrations() {
  std::vector<int *> pages(5000);
  for (int *&page : pages) {
    page = (int *)mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + 1024, 4096, PROT_NONE);
    expect_equal("too long", int(hipHostRegister(page, 4097, 0)), int(hipErrorInvalidValue));
    CHECK(hipHostRegister(page, 4096, 0));
  }
  for (size_t i = 0; i < pages.size(); i++) store<<<1, 1>>>(pages[i] + 1023, i);
  CHECK_KERNELS();
  for (size_t i = 0; i < pages.size(); i++) {
    expect_equal("a registered page", pages[i][1023], i);
    CHECK(hipHostUnregister(pages[i]));
  }
}

// Streams leave and rejoin the busy ones, and no wait or null-stream launch misses one.
static void many_streams() {
  std::vector<hipStream_t> streams(3000);
  for (hipStream_t &stream : streams) CHECK(hipStreamCreate(&stream));
  DeviceArray<int> count(std::vector<int>{0});
  Random random(5);
  for (int round = 0, want = 0; round < 1500; round++) {
    for (int left = random.integer(0, 3); left > 0; left--, want++)
      add<<<1, 1, 0, streams[random.integer(0, round % 2 ? 5 : 2999)]>>>(count.get());
    if (round % 3 == 0) CHECK(hipDeviceSynchronize());
    if (round % 3 == 1) add<<<1, 1>>>(count.get()), want++;
    expect_equal("launches that the copy followed", count.download()[0], want);
  }
}

static void covered_by_waits() {
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  int *done = pinned_zero(), *go = pinned_zero(), *remote, seen = 0;
  store_when<<<1, 1>>>(go, done);
  expect_equal("a query behind the null stream", int(hipStreamQuery(stream)), int(hipErrorNotReady));
  {
    Soon soon(go);
    CHECK(hipStreamSynchronize(stream));
    expect_equal("the null stream's kernel", *(volatile int *)done, 1);
  }
  // A copy of another device's memory follows that device's null stream.
  for (const bool is_async : {false, true}) {
    CHECK(hipSetDevice(1));
    CHECK(hipMalloc(&remote, sizeof *remote));
    CHECK(hipMemset(remote, 0, sizeof *remote));
    *go = *done = 0;
    store_when<<<1, 1>>>(go, remote);
    CHECK(hipSetDevice(0));
    Soon soon(go);
    CHECK(is_async ? hipMemcpyAsync(done, remote, 4, hipMemcpyDeviceToHost, stream)
                   : hipMemcpy(&seen, remote, 4, hipMemcpyDeviceToHost));
    CHECK(hipStreamSynchronize(stream));
    expect_equal("the other device's kernel", is_async ? *(volatile int *)done : seen, 1);
  }
}

static void list_devices() {
  int count = 0;
  if (hipGetDeviceCount(&count) == hipErrorNoDevice) std::puts("none");
  for (int device = 0, found; device < count; device++) {
    hipDeviceProp_t properties;
    char address[32];
    CHECK(hipGetDeviceProperties(&properties, device));
    CHECK(hipDeviceGetPCIBusId(address, sizeof address, device));
    CHECK(hipDeviceGetByPCIBusId(&found, address));
    expect_equal(address, found, device);
    std::printf("%.7s %s\n", properties.gcnArchName, address);
  }
}

int main(int, char **arguments) {
  const std::string name = arguments[1];
  if (name == "memory") run_out();
  else if (name == "host") host_memory();
  else if (name == "ranges") range_attributes();
  else if (name == "blocks") small_blocks();
  else if (name == "registrations") registrations();
  else if (name == "streams") many_streams();
  else if (name == "waits") covered_by_waits();
  else if (name == "devices") list_devices();
  else fail("no such case");
  return pass();
}
