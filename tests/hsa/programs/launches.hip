// Launches that look at no result, for a driver that only counts them.
#include "check.h"

__global__ void counted(int *, char) {}

int main() {
  for (int launch = 0; launch < 1000; ++launch)
    counted<<<1, 1>>>(nullptr, launch);
  CHECK_KERNELS();
  return pass();
}
