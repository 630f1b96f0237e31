// What launch.hip and bare.cpp measure alike, and print as lines of a name and a number.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <vector>

constexpr int BATCHES = 301, BATCH_SIZE = 200, COUNT = 1024;

using Clock = std::chrono::steady_clock;

struct Span {
  Clock::time_point start, end;
};

static void print_median(const char *name, const std::vector<Span> &spans, int launches_in_each) {
  std::vector<std::chrono::duration<double, std::nano>> lengths;
  for (const Span &span : spans) lengths.push_back(span.end - span.start);
  std::sort(lengths.begin(), lengths.end());
  printf("%s %.0f\n", name, lengths[lengths.size() / 2].count() / launches_in_each);
}

// The time of day and the CPU time in nanoseconds, and the peak memory in KiB.
static void first() {
  timespec now, used;
  clock_gettime(CLOCK_REALTIME, &now);
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  printf("finished %ld\n", now.tv_sec * 1000000000 + now.tv_nsec);
  printf("cpu %ld\n", used.tv_sec * 1000000000 + used.tv_nsec);
  FILE *status = fopen("/proc/self/status", "r");
  long peak;
  for (char line[256]; fgets(line, sizeof line, status);)
    if (sscanf(line, "VmHWM: %ld", &peak) == 1) printf("peak %ld\n", peak);
}
