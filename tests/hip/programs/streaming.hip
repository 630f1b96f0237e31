// Waiting for values, pools that keep a reserve, advice, masks of compute units, and a barrier across devices.
#include "status.h"

#include <unistd.h>

__global__ void append(long *digits, int digit) { *digits = *digits * 10 + digit; }

static void streams_wait_for_values() {
  long *digits = new_pinned<long>(1);
  DeviceArray<uint64_t> word(std::vector<uint64_t>{0x0f});
  const hipStream_t waiting = new_stream(), writing = new_stream();
  append<<<1, 1, 0, waiting>>>(digits, 0);
  CHECK(hipStreamSynchronize(waiting));
  const struct {
    unsigned relation;
    uint64_t awaited, too_little, enough;
  } cases[] = {
      {hipStreamWaitValueGte, 1ull << 40, 0xff, (1ull << 40) + 1},
      {hipStreamWaitValueEq, 5, 6, 5},
      {hipStreamWaitValueAnd, 0x30, 0x0f, 0x10},
      {hipStreamWaitValueNor, ~0x10ull, 0x1f, 0x0f},
  };
  for (const auto &it : cases) {
    *digits = 0;
    CHECK(hipStreamWaitValue64(waiting, word.get(), it.awaited, it.relation, ~0ull));
    append<<<1, 1, 0, waiting>>>(digits, 2);
    CHECK(hipStreamWriteValue64(writing, word.get(), it.too_little, 0));
    CHECK(hipStreamSynchronize(writing));
    usleep(5000);
    EXPECT_STATUS(hipErrorNotReady, hipStreamQuery(waiting));
    append<<<1, 1, 0, writing>>>(digits, 1);
    CHECK(hipStreamWriteValue64(writing, word.get(), it.enough, 0));
    CHECK(hipStreamSynchronize(waiting));
    EXPECT(*digits == 12);
  }
#ifndef __NVCC__
  volatile unsigned *flag = new_pinned<unsigned>(2);
  CHECK(hipStreamWaitValue32(waiting, (void *)flag, 0x20, hipStreamWaitValueEq, 0xf0));
  CHECK(hipStreamWriteValue32(waiting, (void *)(flag + 1), 9, 0));
  *flag = 0x12f;
  CHECK(hipStreamSynchronize(waiting));
  EXPECT(flag[1] == 9);
  EXPECT_STATUS(hipErrorInvalidValue, hipStreamWaitValue32(waiting, &digits, 0, hipStreamWaitValueEq, ~0u));
#endif
}

static void pools_keep_a_reserve() {
  constexpr uint64_t kSize = 64 << 20;
  const hipStream_t stream = new_stream(), other = new_stream();
  unsigned *gate = new_pinned<unsigned>(1);
  hipMemPool_t pool;
  CHECK(hipDeviceGetDefaultMemPool(&pool, 0));
  auto read = [&](hipMemPoolAttr which) {
    uint64_t value;
    CHECK(hipMemPoolGetAttribute(pool, which, &value));
    return value;
  };
  void *first, *second, *third;
  CHECK(hipMallocAsync(&first, kSize, stream));
  CHECK(hipStreamWaitValue32(stream, gate, 1, hipStreamWaitValueEq, ~0u));
  CHECK(hipFreeAsync(first, stream));
  // Only the stream that freed it may have it yet.
  HIP_ONLY(CHECK(hipMallocAsync(&third, kSize, other)); EXPECT(third != first); CHECK(hipFreeAsync(third, other)));
  CHECK(hipMallocAsync(&second, kSize, stream));
  HIP_ONLY(EXPECT(second == first || second == third));
  CHECK(hipFreeAsync(second, stream));
  *(volatile unsigned *)gate = 1;
  CHECK(hipDeviceSynchronize());
  EXPECT(read(hipMemPoolAttrReservedMemCurrent) == 0 && read(hipMemPoolAttrUsedMemHigh) >= kSize);

  uint64_t threshold = UINT64_MAX;
  CHECK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  CHECK(hipMallocAsync(&first, kSize, stream));
  CHECK(hipFreeAsync(first, stream));
  CHECK(hipStreamSynchronize(stream));
  EXPECT(read(hipMemPoolAttrReservedMemCurrent) == kSize && read(hipMemPoolAttrUsedMemCurrent) == 0);
  CHECK(hipMallocAsync(&second, kSize, other));
  EXPECT(second == first);
  CHECK(hipFreeAsync(second, other));
  CHECK(hipStreamSynchronize(other));
  CHECK(hipMemPoolTrimTo(pool, 0));
  EXPECT(read(hipMemPoolAttrReservedMemCurrent) == 0);
}

static void advice_is_read_back() {
  constexpr size_t kPart = 2 << 20;
  char *memory;
  CHECK(hipMallocManaged(&memory, 3 * kPart));
  auto read = [&](hipMemRangeAttribute which, size_t first, size_t parts) {
    int value;
    CHECK(hipMemRangeGetAttribute(&value, 4, which, memory + first * kPart, parts * kPart));
    return value;
  };
  CHECK(hipMemAdvise(memory, 2 * kPart, hipMemAdviseSetReadMostly, 0));
  CHECK(hipMemAdvise(memory + kPart, 2 * kPart, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
  CHECK(hipMemAdvise(memory, 3 * kPart, hipMemAdviseSetAccessedBy, 0));
  CHECK(hipMemAdvise(memory + kPart, kPart, hipMemAdviseUnsetAccessedBy, 0));
  CHECK(hipMemPrefetchAsync(memory, kPart, 0, nullptr));
  EXPECT(read(hipMemRangeAttributeReadMostly, 0, 2) == 1 && read(hipMemRangeAttributeReadMostly, 1, 2) == 0);
  EXPECT(read(hipMemRangeAttributePreferredLocation, 1, 2) == hipCpuDeviceId);
  EXPECT(read(hipMemRangeAttributePreferredLocation, 0, 2) == hipInvalidDeviceId);
  EXPECT(read(hipMemRangeAttributeAccessedBy, 2, 1) == 0 && read(hipMemRangeAttributeAccessedBy, 0, 3) == hipInvalidDeviceId);
  EXPECT(read(hipMemRangeAttributeLastPrefetchLocation, 0, 1) == 0);
  EXPECT(read(hipMemRangeAttributeLastPrefetchLocation, 1, 1) == hipInvalidDeviceId);
}

#ifndef __NVCC__
#include <hip/hip_cooperative_groups.h>

static void streams_have_masks() {
  long *digits = new_pinned<long>(1);
  const uint32_t first_unit = 1;
  uint32_t mask[16] = {};
  int units;
  hipStream_t stream;
  CHECK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  CHECK(hipExtStreamGetCUMask(nullptr, 16, mask));
  for (uint32_t word : mask) units -= __builtin_popcount(word);
  EXPECT(units == 0);
  CHECK(hipExtStreamCreateWithCUMask(&stream, 1, &first_unit));
  CHECK(hipExtStreamGetCUMask(stream, 16, mask));
  append<<<1, 1, 0, stream>>>(digits, 4);
  CHECK(hipStreamDestroy(stream));
  EXPECT(mask[0] == 1 && mask[1] == 0 && *digits == 4);
}

// Each work-item reads what its counterpart on the next device wrote before the barrier.
__global__ void rotate(unsigned *values, unsigned rounds) {
  auto all = cooperative_groups::this_multi_grid();
  const unsigned own = all.thread_rank(), next = (own + all.size() / all.num_grids()) % all.size();
  values[own] = own;
  while (rounds--) {
    all.sync();
    const unsigned value = values[next];
    all.sync();
    values[own] = value + 1000;
  }
}

static void devices_share_a_barrier() {
  int device_count;
  CHECK(hipGetDeviceCount(&device_count));
  if (device_count < 2) return (void)std::puts("no barrier across devices, since there is only one");
  constexpr unsigned kEach = 128;
  unsigned *values = new_pinned<unsigned>(2 * kEach), rounds = 5;
  void *arguments[] = {&values, &rounds};
  hipLaunchParams launches[2];
  for (int device : {1, 0}) {
    CHECK(hipSetDevice(device));
    launches[device] = {(void *)rotate, dim3(1), dim3(kEach), arguments, 0, new_stream()};
  }
  CHECK(hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  for (unsigned i = 0; i < 2 * kEach; i++) EXPECT(values[i] == 5000 + (i + kEach) % (2 * kEach));
  // A grid that is refused must not leave the other waiting.
  launches[1].gridDim.x = 1 << 20;
  EXPECT_STATUS(hipErrorCooperativeLaunchTooLarge, hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  launches[1].blockDim.x = 0;
  EXPECT_STATUS(hipErrorInvalidConfiguration, hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  CHECK(hipDeviceSynchronize());
}
#endif

int main(int count, char **) {
  streams_wait_for_values();
  // The sanitizer keeps freed memory out of use, so there a pool has no reserve.
  const bool is_quarantined = count > 1;
  if (!is_quarantined) pools_keep_a_reserve();
  advice_is_read_back();
  HIP_ONLY(streams_have_masks(); devices_share_a_barrier());
  return pass();
}
