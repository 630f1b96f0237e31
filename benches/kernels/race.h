// Times a launch and its native twin in turn, in one process.
#pragma once
#include "check.h"
#include "native.h"

#include <ctime>
#include <fstream>

struct Times {
  double wall = HUGE_VAL, cpu = HUGE_VAL;

  static double now(clockid_t clock) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
  }

  template <class Work> void keep_least(Work work) {
    const double wall_start = now(CLOCK_MONOTONIC), cpu_start = now(CLOCK_PROCESS_CPUTIME_ID);
    work();
    cpu = std::min(cpu, now(CLOCK_PROCESS_CPUTIME_ID) - cpu_start);
    wall = std::min(wall, now(CLOCK_MONOTONIC) - wall_start);
  }
};

// Prints the least times in milliseconds, on the wall clock and on the CPU.
template <class Launch, class Twin> void race(const char *name, Launch launch, Twin twin) {
  Times device, native;
  for (int run = 0; run < 7; ++run) {
    device.keep_least([&] {
      launch();
      CHECK_KERNELS();
    });
    native.keep_least(twin);
  }
  std::printf("%s wall=%f cpu=%f twin_wall=%f twin_cpu=%f\n", name, device.wall, device.cpu,
              native.wall, native.cpu);
}

inline void print_peak_memory(const char *name) {
  std::ifstream status("/proc/self/status");
  double kib = NAN;
  for (std::string word; status >> word;)
    if (word == "VmHWM:")
      status >> kib;
  std::printf("%s mib=%f\n", name, kib / 1024);
}

struct Case {
  const char *name;
  void (*run)(const char *name);
};

// Runs the cases that the arguments name, or else all.
inline int run_cases(int count, char **arguments, const std::vector<Case> &cases) {
  const std::vector<std::string> names(arguments + 1, arguments + count);
  for (const Case &it : cases)
    if (names.empty() || std::count(names.begin(), names.end(), it.name))
      it.run(it.name);
  print_peak_memory("process");
  return pass();
}
