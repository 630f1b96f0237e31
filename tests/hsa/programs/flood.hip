// Far more launches than a queue or its kernarg memory holds, with no wait in between, from
// several threads on more streams than a GPU has queues. Every launch leaves its own mark.
#include "check.h"

#include <thread>

struct Ballast {
  int words[500];
};

__device__ int tally;

__global__ void small(int *marks, int index) { marks[index] = index + blockDim.x; }

__global__ void large(int *marks, Ballast ballast) { marks[ballast.words[499]] = ballast.words[0]; }

__global__ void bare() { atomicAdd(&tally, 1); }

void flood(int launches) {
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  DeviceArray<int> marks(launches);
  std::vector<int> want(launches);
  for (int i = 0; i < launches; ++i) {
    Ballast ballast;
    ballast.words[0] = want[i] = i + 1 + i % 5;
    ballast.words[499] = i;
    if (i % 7 == 0) large<<<1, 1, 0, stream>>>(marks.get(), ballast);
    else small<<<1, 1 + i % 5, 0, stream>>>(marks.get(), i);
  }
  for (int i = 0; i < launches; ++i)
    bare<<<1, 1 + i % 2, 0, stream>>>();
  CHECK(hipStreamSynchronize(stream));
  expect_equal("marks", marks.download(), want);
  CHECK(hipStreamDestroy(stream));
}

int main() {
  flood(6000);
  std::vector<std::thread> threads;
  for (int i = 0; i < 12; ++i)
    threads.emplace_back(flood, 500);
  for (std::thread &thread : threads)
    thread.join();
  int total;
  CHECK(hipMemcpyFromSymbol(&total, HIP_SYMBOL(tally), sizeof total));
  expect_equal("tally", total, 18000);
  return pass();
}
