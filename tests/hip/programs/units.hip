// The main unit of a program made of two builds of plugin.hip. It calls HIP before main and after.
#include "check.h"

extern "C" int first(), second();

static struct Global {
  Global() { std::printf("before main %d\n", hipFree(nullptr)); }
  ~Global() { std::printf("after main %d\n", second()); }
} global;

int main() { std::printf("%d %d\n", first(), second()); }
