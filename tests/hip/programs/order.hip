// Streams and events. A gate holds a stream up until the host opens it, so each order is certain.
#include "check.h"

#include <atomic>
#include <thread>

__global__ void append(long *digits, int digit) { *digits = *digits * 10 + digit; }

struct Gate {
  std::atomic<bool> is_open{false};
  explicit Gate(hipStream_t stream) {
    auto wait = [](hipStream_t, hipError_t, void *gate) {
      while (!static_cast<Gate *>(gate)->is_open) std::this_thread::yield();
    };
    CHECK(hipStreamAddCallback(stream, wait, this, 0));
  }
};

static void expect_status(const char *what, hipError_t got, hipError_t want) {
  expect_equal(what, int(got), int(want));
}

int main() {
  long *digits;
  CHECK(hipHostMalloc(&digits, 2 * sizeof(long)));
  digits[0] = digits[1] = 0;
  int least, greatest, priority;
  unsigned flags;
  CHECK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  hipStream_t blocking, other, independent;
  CHECK(hipStreamCreate(&blocking));
  CHECK(hipStreamCreateWithPriority(&other, 0, 99));
  CHECK(hipStreamCreateWithPriority(&independent, hipStreamNonBlocking, greatest));
  CHECK(hipStreamGetPriority(other, &priority));
  expect_equal("a clamped priority", priority, least);
  CHECK(hipStreamGetFlags(independent, &flags));
  expect_equal("flags", flags, hipStreamNonBlocking);

  // The null stream waits for blocking streams, and they for it. A non-blocking one goes ahead.
  Gate first(blocking);
  append<<<1, 1, 0, blocking>>>(digits, 1);
  append<<<1, 1>>>(digits, 2);
  append<<<1, 1, 0, other>>>(digits, 3);
  append<<<1, 1>>>(digits, 4);
  append<<<1, 1, 0, hipStreamPerThread>>>(digits, 5);
  append<<<1, 1, 0, independent>>>(digits + 1, 9);
  CHECK(hipStreamSynchronize(independent));
  expect_equal("ahead", digits[1], 9);
  expect_equal("held up", digits[0], 0);
  expect_status("query", hipStreamQuery(other), hipErrorNotReady);
  first.is_open = true;
  CHECK(hipStreamSynchronize(hipStreamPerThread));
  expect_equal("implicit order", digits[0], 12345);

  // An event orders streams that are otherwise free, and times what lies between.
  hipEvent_t start, stop;
  CHECK(hipEventCreate(&start));
  CHECK(hipEventCreate(&stop));
  CHECK(hipEventRecord(start, independent));
  CHECK(hipEventSynchronize(start));
  Gate second(independent);
  append<<<1, 1, 0, independent>>>(digits + 1, 8);
  CHECK(hipEventRecord(stop, independent));
  CHECK(hipStreamWaitEvent(blocking, stop, 0));
  append<<<1, 1, 0, blocking>>>(digits + 1, 7);
  float milliseconds;
  expect_status("event", hipEventQuery(stop), hipErrorNotReady);
  expect_status("time", hipEventElapsedTime(&milliseconds, start, stop), hipErrorNotReady);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  second.is_open = true;
  CHECK(hipStreamSynchronize(blocking));
  expect_equal("explicit order", digits[1], 987);
  CHECK(hipEventElapsedTime(&milliseconds, start, stop));
  for (int round = 0; round < 200; ++round) {
    CHECK(hipEventRecord(start, blocking));
    CHECK(round % 2 ? hipStreamSynchronize(blocking) : hipDeviceSynchronize());
    expect_status("an idle stream's event", hipEventQuery(start), hipSuccess);
  }
  expect_equal("at least the sleep", int(milliseconds >= 19), 1);

  // Threads share the null stream and the devices, and each has a stream and a device of its own.
  std::vector<std::thread> threads;
  for (int number = 0; number < 8; number++)
    threads.emplace_back([number] {
      int device = -1;
      CHECK(hipGetDevice(&device));
      expect_equal("a new thread's device", device, 0);
      CHECK(hipSetDevice(number % 2));
      hipStream_t own;
      CHECK(hipStreamCreate(&own));
      DeviceArray<long> value(std::vector<long>{0});
      for (int round = 0; round < 20; round++) {
        CHECK(hipMemsetAsync(value.get(), 0, sizeof(long), own));
        append<<<1, 1, 0, own>>>(value.get(), 1);
        append<<<1, 1>>>(value.get(), number);
        append<<<1, 1, 0, hipStreamPerThread>>>(value.get(), 3);
        expect_equal("a thread's order", value.download()[0], 103 + 10 * number);
      }
      CHECK(hipStreamDestroy(own));
    });
  for (auto &thread : threads) thread.join();
  return pass();
}
