#include <stdio.h>

int hiprtcVersion(int *major, int *minor);
const char *hiprtcGetErrorString(int result);

int main(void) {
  int major, minor, result = hiprtcVersion(&major, &minor);
  puts(hiprtcGetErrorString(result));
  return result;
}
