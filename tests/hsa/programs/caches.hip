// What only a GPU with caches and a real bus can get wrong. Each round changes the values, so a
// stale cache line or a write that was overtaken gives a wrong sum. Its argument is the rounds.
#include "check.h"

#include <chrono>

constexpr int kWords = 4096;

struct Terms {
  int words[61];
};

__global__ void add(int *sums, const int *terms) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  sums[index] += terms[index];
}

__global__ void set(int *words, int value) { words[blockIdx.x * blockDim.x + threadIdx.x] = value; }

// Its arguments span cache lines, and its workgroup's size is read from its packet.
__global__ void add_arguments(unsigned *sum, Terms terms) {
  if (threadIdx.x == 0) *sum += terms.words[0] + terms.words[60] + blockDim.x;
}

__global__ void answer(volatile int *words, int rounds) {
  for (int round = 1; round <= rounds; ++round) {
    while (__hip_atomic_load(words, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != round)
      __builtin_amdgcn_s_sleep(1);
    __hip_atomic_store(words + 32, round, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  }
}

int rounds;
hipStream_t streams[2];

// `write` gives every term the round's value. The same kernel read them in the round before.
template <class Write> void kernels_see(const char *what, const int *terms, Write write) {
  DeviceArray<int> sums{std::vector<int>(kWords)};
  for (int round = 1; round <= rounds; ++round) {
    write(round);
    add<<<kWords / 256, 256, 0, streams[0]>>>(sums.get(), terms);
  }
  CHECK(hipStreamSynchronize(streams[0]));
  expect_equal(what, sums.download(), std::vector<int>(kWords, rounds * (rounds + 1) / 2));
}

void writes_reach_kernels() {
  int *coarse;
  hipEvent_t event;
  DeviceArray<int> terms(kWords);
  CHECK(hipHostMalloc(&coarse, kWords * sizeof(int), hipHostMallocNonCoherent));
  CHECK(hipEventCreateWithFlags(&event, hipEventDisableTiming));
  const auto on_host = [&](int round) {
    CHECK(hipStreamSynchronize(streams[0]));
    std::fill_n(coarse, kWords, round);
  };
  kernels_see("the host's writes", coarse, on_host);
  kernels_see("a copy from pinned memory", terms.get(), [&](int round) {
    on_host(round);
    CHECK(hipMemcpyAsync(terms.get(), coarse, kWords * sizeof(int), hipMemcpyDefault, streams[0]));
  });
  kernels_see("a DMA engine's writes", terms.get(), [&](int round) {
    CHECK(hipStreamSynchronize(streams[0]));
    terms.upload(std::vector<int>(kWords, round));
  });
  kernels_see("a fill", terms.get(), [&](int round) { CHECK(hipMemsetD32Async(terms.get(), round, kWords, streams[0])); });
  kernels_see("another stream's writes", terms.get(), [&](int round) {
    for (const int from : {0, 1}) {
      if (from == 1) set<<<kWords / 256, 256, 0, streams[1]>>>(terms.get(), round);
      CHECK(hipEventRecord(event, streams[from]));
      CHECK(hipStreamWaitEvent(streams[1 - from], event, 0));
    }
  });
  for (int round = 1; round <= rounds; ++round) {
    set<<<kWords / 256, 256, 0, streams[0]>>>(terms.get(), round);
    CHECK(hipMemcpyAsync(coarse, terms.get(), kWords * sizeof(int), hipMemcpyDefault, streams[0]));
    CHECK(hipStreamSynchronize(streams[0]));
    expect_equal("what the host sees", std::vector<int>(coarse, coarse + kWords), std::vector<int>(kWords, round));
  }
}

// Many times round the ring and the kernarg memory.
void arguments_are_fresh() {
  DeviceArray<unsigned> sum(std::vector<unsigned>{0});
  unsigned want = 0;
  for (int launch = 0; launch < 200 * rounds; ++launch) {
    Terms terms;
    terms.words[0] = launch;
    terms.words[60] = 3 * launch;
    add_arguments<<<1, 1 + launch % 7, 0, streams[0]>>>(sum.get(), terms);
    want += 4 * launch + 1 + launch % 7;
  }
  CHECK(hipStreamSynchronize(streams[0]));
  expect_equal("the sum of all arguments", sum.download(), {want});
}

void a_running_kernel_hears_the_host(unsigned flags) {
  int *words;
  CHECK(hipHostMalloc(&words, 256, flags));
  std::fill_n(words, 64, 0);
  answer<<<1, 1, 0, streams[0]>>>(words, rounds);
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  for (int round = 1; round <= rounds; ++round) {
    __atomic_store_n(words, round, __ATOMIC_RELEASE);
    while (__atomic_load_n(words + 32, __ATOMIC_ACQUIRE) != round)
      if (std::chrono::steady_clock::now() > limit) fail("no answer in memory of flags %#x", flags);
  }
  CHECK_KERNELS();
}

int main(int argc, char **argv) {
  rounds = argc > 1 ? std::atoi(argv[1]) : 1000;
  for (hipStream_t &stream : streams)
    CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  writes_reach_kernels();
  arguments_are_fresh();
  for (const unsigned flags : {0u, unsigned(hipHostMallocCoherent)})
    a_running_kernel_hears_the_host(flags);
  return pass();
}
