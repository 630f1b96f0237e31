// Races between streams, and the host's mistakes.
#include "cases.h"

#include <atomic>
#include <thread>

__global__ void produce(int *data) {
  data[G] = G + 1; // @no_event @other_order @copy_too_early @fill_too_late @free_too_early @non_blocking @stale_event @wrong_wait @rows @long_ago @graph
}
__global__ void consume(const int *data, int *out) {
  const int value = data[G]; // @no_event @other_order @non_blocking @stale_event @wrong_wait @long_ago @graph
  out[G] = value + 1;
}

struct Two {
  Ints in{zeros(256)}, results{zeros(256)};
  int *data = in.get(), *out = results.get(), *pinned;
  hipStream_t first, second;
  hipEvent_t event;

  explicit Two(unsigned flags = hipStreamNonBlocking) {
    CHECK(hipStreamCreateWithFlags(&first, flags));
    CHECK(hipStreamCreateWithFlags(&second, flags));
    CHECK(hipEventCreate(&event));
    CHECK(hipHostMalloc(&pinned, 1024));
  }
  ~Two() { CHECK(hipHostFree(pinned)); }

  void order_unless(int is_planted) {
    CHECK(hipEventRecord(event, first));
    if (!is_planted)
      CHECK(hipStreamWaitEvent(second, event, 0));
  }
  void write() { produce<<<4, 64, 0, first>>>(data); }
  void read() { consume<<<4, 64, 0, second>>>(data, out); }
};

// Lets a stream finish, in a way that tells the program nothing.
void linger() { std::this_thread::sleep_for(std::chrono::milliseconds(60)); }

CASE(no_event) {
  Two two;
  two.write(), linger(), two.order_unless(n), two.read();
}
CASE(other_order) {
  Two two;
  two.read(), linger();
  if (!n)
    CHECK(hipStreamSynchronize(two.second));
  two.write();
}
CASE(stale_event) {
  Two two;
  CHECK(hipEventRecord(two.event, two.first));
  two.write();
  if (!n)
    CHECK(hipEventRecord(two.event, two.first));
  CHECK(hipStreamWaitEvent(two.second, two.event, 0));
  two.read();
}
CASE(wrong_wait) {
  Two two;
  two.write();
  CHECK(hipStreamSynchronize(n ? two.second : two.first));
  two.read();
}
CASE(long_ago) {
  Two two;
  Ints other(256);
  two.write(), two.order_unless(n);
  for (int i = 0; i < 100; ++i)
    produce<<<1, 64, 0, two.first>>>(other.get());
  linger(), two.read();
}
// The null stream orders blocking streams only.
CASE(non_blocking) {
  Two two(n ? hipStreamNonBlocking : hipStreamDefault);
  two.write(), linger();
  CHECK(hipMemsetAsync(two.pinned, 0, 1024, nullptr));
  linger(), two.read();
}
CASE(copy_too_early) {
  Two two;
  two.write(), two.order_unless(n);
  CHECK(hipMemcpyAsync(two.pinned, two.data, 1024, hipMemcpyDeviceToHost, two.second)); // @copy_too_early
}
CASE(fill_too_late) {
  Two two;
  CHECK(hipMemsetAsync(two.data, 0, 1024, n ? two.second : two.first)); // @fill_too_late
  two.write();
}
// The kernel writes between the first two rows, unless those are a byte longer.
CASE(rows) {
  Two two;
  produce<<<1, 16, 0, two.first>>>(two.data + 16);
  CHECK(hipMemset2DAsync(two.data, 128, 0, 64 + n, 8, two.second)); // @rows
}
CASE(free_too_early) {
  Two two;
  int *data;
  CHECK(hipMallocAsync((void **)&data, 1024, two.first));
  produce<<<4, 64, 0, two.first>>>(data);
  two.order_unless(n);
  for (int i = 0; i < 5 * n; ++i)
    linger();
  CHECK(hipFreeAsync(data, two.second)); // @free_too_early
}

// The two kernels are branches of a graph, unless an edge joins them.
CASE(graph) {
  Two two;
  hipGraph_t graph;
  hipGraphExec_t instance;
  CHECK(hipStreamBeginCapture(two.first, hipStreamCaptureModeGlobal));
  two.order_unless(false), two.write(), two.order_unless(n), two.read();
  CHECK(hipEventRecord(two.event, two.second));
  CHECK(hipStreamWaitEvent(two.first, two.event, 0));
  CHECK(hipStreamEndCapture(two.first, &graph));
  CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 3; ++i)
    CHECK(hipGraphLaunch(instance, two.first));
  CHECK(hipStreamSynchronize(two.first));
}

CASE(double_free) {
  int *data, *same;
  CHECK(hipMalloc(&data, 64)); // @allocated
  same = n ? data : nullptr;
  CHECK(hipFree(data)); // @freed
  (void)hipFree(same);  // @double_free
  (void)hipGetLastError();
}
CASE(interior_free) {
  int *data;
  CHECK(hipMalloc(&data, 64));
  (void)hipFree(data + n); // @interior_free
  (void)hipGetLastError();
}
CASE(long_copy) {
  Ints data(16);
  (void)hipMemcpy(data.get(), zeros(17).data(), 64 + n, hipMemcpyHostToDevice); // @long_copy
  (void)hipGetLastError();
}
CASE(long_fill) {
  Ints data(16);
  (void)hipMemset(data.get() + 8, 0, 32 + n); // @long_fill
  (void)hipGetLastError();
}
__device__ int table[16];
CASE(long_copy_to_symbol) {
  (void)hipMemcpyToSymbol(table, zeros(17).data(), 64 + n); // @long_copy_to_symbol
  (void)hipGetLastError();
}
CASE(copy_of_freed) {
  int *data, word;
  CHECK(hipMalloc(&data, 4));
  CHECK(hipFree(n ? data : nullptr));
  (void)hipMemcpy(&word, data, 4, hipMemcpyDeviceToHost); // @copy_of_freed
  (void)hipFree(n ? nullptr : data);
  (void)hipGetLastError();
}
CASE(refused_launch) {
  Ints data(2048);
  produce<<<1, 2048>>>(data.get()); // @refused_launch
  if (!n && hipPeekAtLastError() == hipSuccess)
    fail("the launch was accepted");
}

// The rest is correct.

CASE(probes) {
  void *huge, *pageable = std::malloc(16), *arguments[] = {&huge};
  hipPointerAttribute_t attributes;
  if (!hipMalloc(&huge, size_t(1) << 60) || !hipFree(pageable))
    fail("a probe succeeded");
  (void)hipPointerGetAttributes(&attributes, pageable);
  if (!hipLaunchKernel((void *)produce, 1, 2048, arguments, 0, nullptr))
    fail("the launch was accepted");
  CHECK(hipDeviceSynchronize());
}

CASE(host_waits) {
  Two two;
  const auto after = [&](auto wait) {
    two.write(), wait(), two.read();
    CHECK_KERNELS();
  };
  after([&] { CHECK(hipDeviceSynchronize()); });
  after([&] { linger(); CHECK(hipDeviceSynchronize()); });
  after([&] { two.order_unless(true); CHECK(hipEventSynchronize(two.event)); });
  after([&] { two.order_unless(true); while (hipEventQuery(two.event)) {} });
  after([&] { while (hipStreamQuery(two.first)) {} });
  after([&] { std::thread([&] { CHECK(hipStreamSynchronize(two.first)); }).join(); });
  after([&] { int word; CHECK(hipMemcpyWithStream(&word, two.out, 4, hipMemcpyDeviceToHost, two.first)); });
  after([&] {
    std::atomic<bool> is_done{false};
    const auto tell = [](hipStream_t, hipError_t, void *it) { *(std::atomic<bool> *)it = true; };
    CHECK(hipStreamAddCallback(two.first, tell, &is_done, 0));
    while (!is_done) {}
  });
}

__global__ void set_flag(volatile int *flag) { *flag = 1; }
__global__ void await_flag(volatile int *flag) {
  while (*flag == 0) {
  }
}
CASE(flags) {
  Two two;
  *two.pinned = 0;
  two.write();
  set_flag<<<1, 1, 0, two.first>>>(two.pinned);
  while (*(volatile int *)two.pinned == 0) {
  }
  two.read();
  CHECK_KERNELS();

  Ints flag(zeros(1));
  await_flag<<<1, 1, 0, two.second>>>(flag.get());
  two.read(), two.write();
  set_flag<<<1, 1, 0, two.first>>>(flag.get());
  CHECK_KERNELS();

  CHECK(hipStreamWaitValue32(two.second, flag.get(), 2, hipStreamWaitValueEq, ~0u));
  two.read(), two.write();
  CHECK(hipStreamWriteValue32(two.first, flag.get(), 2, 0));
}

__global__ void count(int *total) { atomicAdd(total, 1); }
// Each stream has its own part of the buffers, and they share only a counter.
CASE(pipeline) {
  constexpr int STREAMS = 40, PART = 100;
  Ints data(STREAMS * PART), out(STREAMS * PART), total(zeros(1));
  std::vector<hipStream_t> streams(STREAMS);
  std::vector<int> pageable(PART);
  for (hipStream_t &stream : streams)
    CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  for (int i = 0; i < 3 * STREAMS; ++i) {
    const int at = i % STREAMS * PART;
    const hipStream_t stream = streams[i % STREAMS];
    CHECK(hipMemcpyAsync(data.get() + at, pageable.data(), 4 * PART, hipMemcpyHostToDevice, stream));
    consume<<<1, PART, 0, stream>>>(data.get() + at, out.get() + at);
    count<<<1, 64, 0, stream>>>(total.get());
  }
}
