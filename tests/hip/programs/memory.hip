// Each kind of memory, copy and fill, checked against the host's own arithmetic.
#include "check.h"

#include <numeric>

using Bytes = std::vector<unsigned char>;

__device__ int table[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__managed__ int shared_total = 40;

__global__ void twice(int *values) { values[threadIdx.x] *= 2; }
__global__ void add_table() { atomicAdd(&shared_total, table[threadIdx.x]); }

static Bytes ramp(size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; i++) bytes[i] = i * 7 + i / 256;
  return bytes;
}

static Bytes fetch(const void *device, size_t size) {
  Bytes bytes(size);
  CHECK(hipMemcpy(bytes.data(), device, size, hipMemcpyDeviceToHost));
  return bytes;
}

static void doubled_in_place(const char *what, int *host, int *device) {
  std::iota(host, host + 64, 0);
  twice<<<1, 64>>>(device);
  CHECK_KERNELS();
  for (int i = 0; i < 64; i++) expect_equal(what, host[i], 2 * i);
}

static void host_memory() {
  int *pinned, *alias;
  CHECK(hipHostMalloc(&pinned, 256, hipHostMallocMapped));
  CHECK(hipHostGetDevicePointer((void **)&alias, pinned, 0));
  doubled_in_place("pinned", pinned, alias);
  unsigned flags;
  CHECK(hipHostGetFlags(&flags, pinned));
  expect_equal("flags", flags, hipHostMallocMapped);
  CHECK(hipHostFree(pinned));

  std::vector<int> own(100);
  CHECK(hipHostRegister(own.data(), 400, 0));
  CHECK(hipHostGetDevicePointer((void **)&alias, own.data() + 3, 0));
  doubled_in_place("registered", own.data() + 3, alias);
  CHECK(hipHostUnregister(own.data()));

  int *managed;
  CHECK(hipMallocManaged(&managed, 256));
  doubled_in_place("managed", managed, managed);
  hipPointerAttribute_t attributes;
  CHECK(hipPointerGetAttributes(&attributes, managed + 1));
  expect_equal("is managed", attributes.isManaged, 1);
  CHECK(hipFree(managed));
}

static void variables() {
  const int tail[2] = {70, 80};
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(table), tail, sizeof tail, 6 * sizeof(int)));
  shared_total += 2;
  add_table<<<1, 8>>>();
  CHECK_KERNELS();
  expect_equal("managed variable", shared_total, 42 + 21 + 150);
  void *address;
  size_t size;
  CHECK(hipGetSymbolAddress(&address, HIP_SYMBOL(table)));
  CHECK(hipGetSymbolSize(&size, HIP_SYMBOL(table)));
  expect_equal("size", size, 32);
  CHECK(hipMemset(address, 1, 4));
  int first[2];
  CHECK(hipMemcpyFromSymbolAsync(first, HIP_SYMBOL(table), 8, 0, hipMemcpyDeviceToHost, nullptr));
  CHECK(hipDeviceSynchronize());
  expect_equal("first", first[0], 0x01010101);
  expect_equal("second", first[1], 2);
}

static void fills(hipStream_t stream) {
  unsigned char *device;
  CHECK(hipMalloc(&device, 1000));
  Bytes want(1000, 9);
  CHECK(hipMemset(device, 0x109, 1000));
  CHECK(hipMemsetAsync(device + 1, 3, 5, stream));
  std::fill_n(&want[1], 5, 3);
  CHECK(hipMemsetD16Async(device + 10, 0x0201, 3, stream));
  for (int i = 0; i < 6; i++) want[10 + i] = 1 + i % 2;
  CHECK(hipMemsetD32(device + 100, 0x04030201, 200));
  for (int i = 0; i < 800; i++) want[100 + i] = 1 + i % 4;
  CHECK(hipMemset2DAsync(device + 20, 10, 8, 3, 4, stream));
  for (int row = 0; row < 4; row++) std::fill_n(&want[20 + 10 * row], 3, 8);
  expect_equal("fills", fetch(device, 1000), want);
  CHECK(hipFree(device));
}

static void rows(hipStream_t stream) {
  const size_t width = 70, height = 9;
  unsigned char *device;
  size_t pitch;
  CHECK(hipMallocPitch((void **)&device, &pitch, width, height));
  const Bytes from = ramp(100 * height);
  Bytes got(80 * height), want = got;
  CHECK(hipMemcpy2DAsync(device, pitch, from.data(), 100, width, height, hipMemcpyHostToDevice, stream));
  CHECK(hipMemcpy2D(got.data(), 80, device + pitch + 2, pitch, 60, 8, hipMemcpyDefault));
  for (size_t y = 0; y < 8; y++) std::copy_n(&from[100 * (y + 1) + 2], 60, &want[80 * y]);
  expect_equal("rows", got, want);

  hip_Memcpy2D copy = {};
  copy.srcMemoryType = hipMemoryTypeDevice, copy.srcDevice = device, copy.srcPitch = pitch;
  copy.dstMemoryType = hipMemoryTypeHost, copy.dstHost = got.data(), copy.dstPitch = 80;
  copy.srcXInBytes = 5, copy.srcY = 3, copy.dstXInBytes = 1, copy.dstY = 2;
  copy.WidthInBytes = 4, copy.Height = 2;
  CHECK(hipMemcpyParam2D(&copy));
  for (size_t y = 0; y < 2; y++) std::copy_n(&from[100 * (y + 3) + 5], 4, &want[80 * (y + 2) + 1]);
  expect_equal("rows by struct", got, want);
  CHECK(hipFree(device));
}

static void volumes(hipStream_t stream) {
  hipPitchedPtr device;
  const hipExtent whole = make_hipExtent(20, 5, 4);
  CHECK(hipMalloc3D(&device, whole));
  CHECK(hipMemset3D(device, 6, whole));
  Bytes from = ramp(400), got(400), want(400, 6);
  hipMemcpy3DParms in = {}, out = {};
  in.srcPtr = make_hipPitchedPtr(from.data(), 20, 20, 5), in.srcPos = make_hipPos(1, 1, 0);
  in.dstPtr = device, in.dstPos = make_hipPos(4, 2, 1);
  in.extent = make_hipExtent(10, 3, 2), in.kind = hipMemcpyHostToDevice;
  CHECK(hipMemcpy3DAsync(&in, stream));
  out.srcPtr = device, out.dstPtr = make_hipPitchedPtr(got.data(), 20, 20, 5);
  out.extent = whole, out.kind = hipMemcpyDeviceToHost;
  CHECK(hipMemcpy3D(&out));
  for (int z = 0; z < 2; z++)
    for (int y = 0; y < 3; y++)
      std::copy_n(&from[100 * z + 20 * (y + 1) + 1], 10, &want[100 * (z + 1) + 20 * (y + 2) + 4]);
  expect_equal("volume", got, want);
  CHECK(hipFree(device.ptr));
}

static void ordered(hipStream_t stream) {
  hipMemPool_t pool;
  CHECK(hipDeviceGetDefaultMemPool(&pool, 0));
  int *device, values[64];
  uint64_t used;
  CHECK(hipMallocAsync((void **)&device, sizeof values, stream));
  CHECK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  expect_equal("used", used, sizeof values);
  CHECK(hipMemsetD32Async(device, 21, 64, stream));
  twice<<<1, 64, 0, stream>>>(device);
  CHECK(hipMemcpyAsync(values, device, sizeof values, hipMemcpyDefault, stream));
  CHECK(hipFreeAsync(device, stream));
  CHECK(hipStreamSynchronize(stream));
  expect_equal("ordered", values[63], 42);
}

static void between_devices(hipStream_t stream) {
  int *near, *far, can, values[64];
  CHECK(hipMalloc(&near, sizeof values));
  CHECK(hipMemsetD32(near, 5, 64));
  CHECK(hipSetDevice(1));
  CHECK(hipMalloc(&far, sizeof values));
  CHECK(hipDeviceCanAccessPeer(&can, 1, 0));
  expect_equal("peers", can, 1);
  CHECK(hipDeviceEnablePeerAccess(0, 0));
  twice<<<1, 64>>>(near);
  CHECK_KERNELS();
  CHECK(hipMemcpyPeerAsync(far, 1, near, 0, sizeof values, stream));
  CHECK(hipStreamSynchronize(stream));
  twice<<<1, 64>>>(far);
  CHECK(hipMemcpy(values, far, sizeof values, hipMemcpyDefault));
  expect_equal("there and back", values[17], 20);

  hipPointerAttribute_t attributes;
  CHECK(hipPointerGetAttributes(&attributes, far + 2));
  expect_equal("device", attributes.device, 1);
  expect_equal("address", uintptr_t(attributes.devicePointer), uintptr_t(far + 2));
  void *base;
  size_t size;
  CHECK(hipMemGetAddressRange(&base, &size, far + 9));
  expect_equal("base", uintptr_t(base), uintptr_t(far));
  expect_equal("size", size, sizeof values);
  // Each device has its own copy of a variable.
  CHECK(hipMemcpyFromSymbol(values, HIP_SYMBOL(table), 4));
  expect_equal("the other table", values[0], 1);
  CHECK(hipDeviceReset());
  expect_equal("after a reset", int(hipMemGetAddressRange(&base, &size, far) == hipSuccess), 0);
  CHECK(hipSetDevice(0));
  CHECK(hipFree(near));
}

int main() {
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  host_memory();
  variables();
  fills(stream);
  rows(stream);
  volumes(stream);
  ordered(stream);
  between_devices(stream);
  return pass();
}
