// Exits with work in flight: a kernel that prints, one that faults, and one that never ends.
#include "check.h"

__global__ void speak() { printf("still heard\n"); }
__global__ void stray(int *nowhere) { *nowhere = 1; }
__global__ void spin(volatile int *never) { while (!*never) {} }

int main(int, char **arguments) {
  int *never;
  CHECK(hipHostMalloc(&never, sizeof *never));
  *never = 0;
  speak<<<1, 1>>>();
  if (arguments[1] == std::string("fault")) stray<<<1, 1>>>(reinterpret_cast<int *>(0x1230));
  if (arguments[1] == std::string("spin")) spin<<<4, 1>>>(never);
  std::exit(7);
}
