// Virtual memory. Usage: mapping [ungranted | read-only | unmapped], each of which faults.
#include "status.h"

#ifndef RESERVED_GIB
#define RESERVED_GIB 64
#endif

__global__ void number(unsigned *values, unsigned first) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  values[index] = first + index;
}

static hipMemAllocationProp properties;

static void grant(char *address, size_t size, hipMemAccessFlags flags) {
  hipMemAccessDesc access{};
  access.location = properties.location, access.flags = flags;
  CHECK(hipMemSetAccess(address, size, &access, 1));
}

int main(int count, char **arguments) {
  CHECK(hipFree(nullptr));
  properties.type = hipMemAllocationTypePinned, properties.location.type = hipMemLocationTypeDevice;
  size_t granularity, free_before, free_now, total;
  CHECK(hipMemGetAllocationGranularity(&granularity, &properties, hipMemAllocationGranularityMinimum));
  const size_t part = std::max<size_t>(granularity, 2 << 20), words = part / 4, reserved = size_t(RESERVED_GIB) << 30;
  char *base;
  hipMemGenericAllocationHandle_t first, second, again;
  // A GPU's runtime takes memory of its own at the first launch, fill and copy.
  unsigned *warm;
  CHECK(hipMalloc(&warm, 256));
  number<<<1, 64>>>(warm, 0);
  CHECK(hipMemset(warm, 0, 4));
  CHECK(hipMemcpy(&total, warm, 4, hipMemcpyDeviceToHost));
  CHECK(hipMemGetInfo(&free_before, &total));
  CHECK(hipMemAddressReserve((void **)&base, reserved, 0, nullptr, 0));
  CHECK(hipMemCreate(&first, part, &properties, 0));
  CHECK(hipMemCreate(&second, part, &properties, 0));
  EXPECT_STATUS(hipErrorInvalidValue, hipMemCreate(&again, part + 1, &properties, 0));
  // The first lies on both sides of the second.
  CHECK(hipMemMap(base, part, 0, first, 0));
  CHECK(hipMemMap(base + part, part, 0, second, 0));
  CHECK(hipMemMap(base + 2 * part, part, 0, first, 0));
  EXPECT_STATUS(hipErrorInvalidValue, hipMemMap(base + part, part, 0, first, 0));
  HIP_ONLY(EXPECT_STATUS(hipErrorInvalidValue, hipMemMap(base + reserved, part, 0, first, 0)));
  HIP_ONLY(EXPECT_STATUS(hipErrorInvalidValue, hipMemMap(base + 4 * part, 2 * part, 0, first, 0)));
  EXPECT_STATUS(hipErrorInvalidValue, hipMemset(base, 0, 4));

  if (const std::string mistake = count > 1 ? arguments[1] : ""; !mistake.empty()) {
    if (mistake != "ungranted") grant(base, part, mistake == "read-only" ? hipMemAccessFlagsProtRead : hipMemAccessFlagsProtReadWrite);
    if (mistake == "unmapped") CHECK(hipMemUnmap(base, part));
    number<<<1, 64>>>((unsigned *)base, 0);
    EXPECT_STATUS(hipErrorIllegalAddress, hipDeviceSynchronize());
    return pass();
  }

  grant(base, 3 * part, hipMemAccessFlagsProtReadWrite);
  unsigned long long flags;
  CHECK(hipMemGetAccess(&flags, &properties.location, base + part));
  EXPECT(flags == hipMemAccessFlagsProtReadWrite);
  // A mapping keeps its storage.
  CHECK(hipMemRelease(second));
  number<<<2 * words / 256, 256>>>((unsigned *)base, 7);
  std::vector<unsigned> got(3 * words), expected(3 * words);
  for (size_t i = 0; i < 3 * words; i++) expected[i] = 7 + i % (2 * words);
  CHECK(hipMemcpy(got.data(), base, 3 * part, hipMemcpyDeviceToHost));
  expect_equal("three mappings", got, expected);
  CHECK(hipMemset(base + 2 * part - 4, 1, 8));
  CHECK(hipMemcpy(got.data(), base, 4, hipMemcpyDeviceToHost));
  EXPECT(got[0] == 0x01010101);
  EXPECT_STATUS(hipErrorInvalidValue, hipMemcpy(got.data(), base + 2 * part, part + 4, hipMemcpyDeviceToHost));
  HIP_ONLY(EXPECT_STATUS(hipErrorInvalidValue, hipMemcpy(got.data(), base + 9 * part, 4, hipMemcpyDefault)));
  HIP_ONLY(EXPECT_STATUS(hipErrorInvalidValue, hipFree(base)));

  // Moved to another address, it keeps its contents.
  hipMemAllocationProp read_back;
  CHECK(hipMemRetainAllocationHandle(&again, base + part + 8));
  CHECK(hipMemGetAllocationPropertiesFromHandle(&read_back, again));
  EXPECT(read_back.type == hipMemAllocationTypePinned && read_back.location.type == hipMemLocationTypeDevice);
  HIP_ONLY(EXPECT_STATUS(hipErrorInvalidValue, hipMemUnmap(base + part, part / 2)));
  CHECK(hipMemUnmap(base, 3 * part));
  CHECK(hipMemMap(base, part, 0, again, 0));
  grant(base, part, hipMemAccessFlagsProtRead);
  CHECK(hipMemcpy(got.data(), base, 4, hipMemcpyDeviceToHost));
  EXPECT(got[0] == 7 + words);
  HIP_ONLY(EXPECT_STATUS(hipErrorInvalidValue, hipMemset(base, 0, 4)));
  CHECK(hipMemUnmap(base, part));
  for (auto handle : {first, again}) CHECK(hipMemRelease(handle));
  HIP_ONLY(EXPECT_STATUS(hipErrorInvalidValue, hipMemRelease(again)));

  // A growing array, of more pieces than a process has descriptors.
  constexpr size_t kPieces = 1500;
  for (size_t i = 0; i < kPieces; i++) {
    CHECK(hipMemCreate(&again, granularity, &properties, 0));
    CHECK(hipMemMap(base + i * granularity, granularity, 0, again, 0));
    CHECK(hipMemRelease(again));
  }
  grant(base, kPieces * granularity, hipMemAccessFlagsProtReadWrite);
  number<<<kPieces * granularity / 1024, 256>>>((unsigned *)base, 0);
  CHECK(hipMemcpy(got.data(), base + kPieces * granularity - 4, 4, hipMemcpyDeviceToHost));
  EXPECT(got[0] == unsigned(kPieces * granularity / 4 - 1));
  CHECK(hipMemUnmap(base, kPieces * granularity));
  CHECK(hipMemAddressFree(base, reserved));
  CHECK(hipMemGetInfo(&free_now, &total));
  HIP_ONLY(EXPECT(free_before - free_now < part));
  return pass();
}
