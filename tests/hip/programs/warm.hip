// A stream's later launches of a kernel take a shorter way than its first, and must do the same.
#include "check.h"

#include <climits>

struct Wide {
  char bytes[301];
};

struct Seen {
  unsigned grid[3], block[3];
  long sum;
};

__global__ void __launch_bounds__(256) note(char a, Seen *seen, short b, int c, Wide wide, long d) {
  __shared__ volatile char fixed[1024];
  fixed[threadIdx.x] = a;
  *seen = {{gridDim.x, gridDim.y, gridDim.z}, {blockDim.x, blockDim.y, blockDim.z},
           fixed[threadIdx.x] + b + c + wide.bytes[0] + wide.bytes[300] + d};
}

__global__ void append(int *digits) {
  if (blockIdx.x == 0 && threadIdx.x == 0) *digits = *digits * 100 + gridDim.x * 10 + blockDim.x;
}

struct Case {
  dim3 grid, block;
  size_t shared;
  bool fits;
  // Which argument's pointer is null, or 6 for the array's.
  int null = -1;
};

static const Case CASES[] = {
    {1, 1, 0, true},
    {{5, 3, 2}, {7, 4, 3}, 0, true},
    {2, 256, 63 << 10, true},
    {1, {1, 1, 256}, 0, true},
    {1, 257, 0, false},
    {1, {16, 4, 5}, 0, false},
    {1, {65537, 1, 1}, 0, false},
    {1, {65536, 65536, 1}, 0, false},
    {1, {1u << 22, 1u << 21, 1u << 21}, 0, false},
    {{1, 0, 1}, 64, 0, false},
    {1, {8, 8, 0}, 0, false},
    {1 << 26, 64, 0, false},
    {{1, 1, UINT_MAX}, {1, 1, 2}, 0, false},
    {1, 64, (63 << 10) + 1, false},
    {1, 64, size_t(1) << 32, false},
    {1, 64, 0, false, 0},
    {1, 64, 0, false, 5},
    {1, 64, 0, false, 6},
};

static int launch(const Case &it, hipStream_t stream, Seen *seen, long d) {
  char a = 1;
  short b = 20;
  int c = 300;
  Wide wide{{4}};
  wide.bytes[300] = 5;
  void *each[7] = {&a, &seen, &b, &c, &wide, &d};
  if (it.null >= 0) each[it.null] = nullptr;
  *seen = {};
  const int code = hipLaunchKernel((void *)note, it.grid, it.block, it.null == 6 ? nullptr : each, it.shared, stream);
  CHECK(hipStreamSynchronize(stream));
  expect_equal("whether it was taken", code == hipSuccess, it.fits);
  expect_equal("the arguments", seen->sum, it.fits ? 330 + d : 0);
  const unsigned sizes[] = {it.grid.x, it.grid.y, it.grid.z, it.block.x, it.block.y, it.block.z};
  for (int axis = 0; axis < 3 && it.fits; axis++) {
    expect_equal("gridDim", seen->grid[axis], sizes[axis]);
    expect_equal("blockDim", seen->block[axis], sizes[3 + axis]);
  }
  return code;
}

// Its launch is configured before the argument's, and comes after.
static int *nested(int *digits, int depth) {
  if (depth > 0) append<<<depth, depth + 3>>>(nested(digits, depth - 1));
  return digits;
}

int main() {
  Seen *seen;
  CHECK(hipHostMalloc(&seen, sizeof *seen));
  long count = 1L << 40;
  for (const Case &it : CASES) {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    const int first = launch(it, stream, seen, count++);
    for (hipStream_t warm : {stream, hipStream_t(nullptr), hipStreamPerThread}) {
      launch(CASES[0], warm, seen, count++);
      expect_equal("the code of a later launch", launch(it, warm, seen, count++), first);
    }
    CHECK(hipStreamDestroy(stream));
  }
  (void)hipGetLastError();
  int *digits = (int *)seen;
  *digits = 0;
  nested(digits, 3);
  CHECK_KERNELS();
  expect_equal("nested launches", *digits, 142536);
  return pass();
}
