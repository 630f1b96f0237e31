// Prints how many devices there are. With -DDECOY it is instead a runtime that has -1.
#include <stdio.h>

#ifdef DECOY
int hipGetDeviceCount(int *count) { return *count = -1, 0; }
#else
int hipGetDeviceCount(int *);

int main(void) {
  int count;
  hipGetDeviceCount(&count);
  printf("%d\n", count);
}
#endif
